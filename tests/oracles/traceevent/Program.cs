// Prints, as JSON, what TraceEvent makes of a recording when it opens it as PerfView does.
// Usage: TraceEventOracle FILE.nettrace
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.Parsers;

string converted = Path.GetTempFileName();
try
{
    using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(args[0], converted));
    var samples = new List<object>();
    var extras = new List<object>();
    TraceLogEventSource source = log.Events.GetSource();
    new UniversalEventsTraceEventParser(source).cpu += sample => samples.Add(new
    {
        ms = sample.TimeStampRelativeMSec,
        process = sample.Process().Name,
        pid = sample.ProcessID,
        tid = sample.ThreadID,
        weight = sample.Value,
        frames = Frames(sample.CallStack()).Reverse().ToList(),
    });
    source.Dynamic.AddCallbackForProviderEvent("Dnprof.Recording", null, extra => extras.Add(new
    {
        name = extra.EventName,
        tid = extra.ThreadID,
        fields = extra.PayloadNames.ToDictionary(name => name, extra.PayloadByName),
    }));
    source.Process();
    using Stream output = Console.OpenStandardOutput();
    JsonSerializer.Serialize(output, new
    {
        start = log.SessionStartTime.ToUniversalTime(),
        ms = log.SessionDuration.TotalMilliseconds,
        lost = log.EventsLost,
        samples,
        extras,
    });
}
finally
{
    File.Delete(converted);
}

// Leaf first; each is a module and a method.
static IEnumerable<string[]> Frames(TraceCallStack? stack)
{
    for (; stack != null; stack = stack.Caller)
    {
        yield return [stack.CodeAddress.ModuleFilePath, stack.CodeAddress.FullMethodName];
    }
}
