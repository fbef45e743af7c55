// What TraceEvent makes of any trace.
// Usage: EventsOracle list FILE     each event as a line of JSON, with its fields and stack
//        EventsOracle count FILE    the number of events, decoded as cheaply as TraceEvent can
using System.Collections;
using System.Globalization;
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.EventPipe;
using Microsoft.Diagnostics.Tracing.Parsers;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;

using var source = new EventPipeEventSource(args[1]);
if (args[0] == "count")
{
    long count = 0;
    source.AllEvents += _ => count++;
    source.Process();
    Console.WriteLine(JsonSerializer.Serialize(new { events = count, lost = source.EventsLost }));
    return;
}

// TraceLog names stacks but leaves events out, so the two readings are joined by thread and time.
Dictionary<(int, double, int), List<string[]>> stacks = ReadStacks(args[1]);
using var output = new StreamWriter(Console.OpenStandardOutput());
TraceEventParser[] parsers = [source.Clr, new ClrRundownTraceEventParser(source), source.Dynamic,
    new SampleProfilerTraceEventParser(source)];
foreach (TraceEventParser parser in parsers)
{
    parser.All += _ => { };
}
source.AllEvents += one => output.WriteLine(JsonSerializer.Serialize(new
{
    ms = one.TimeStampRelativeMSec,
    thread = one.ThreadID,
    provider = one.ProviderName,
    id = (int)one.ID,
    name = one.EventName,
    activity = one.ActivityID,
    fields = one.PayloadNames.Distinct().ToDictionary(name => name, name => Field(one, name)),
    stack = stacks.GetValueOrDefault(Key(one)),
}));
source.Process();

static (int, double, int) Key(TraceEvent one) =>
    (one.ThreadID, one.TimeStampRelativeMSec, (int)one.ID);

// Leaf first; each frame is an address and a method.
static Dictionary<(int, double, int), List<string[]>> ReadStacks(string path)
{
    string converted = Path.GetTempFileName();
    try
    {
        using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path, converted));
        var found = new Dictionary<(int, double, int), List<string[]>>();
        foreach (TraceEvent one in log.Events)
        {
            var frames = found[Key(one)] = [];
            for (TraceCallStack? stack = one.CallStack(); stack != null; stack = stack.Caller)
            {
                frames.Add([$"0x{stack.CodeAddress.Address:x}", stack.CodeAddress.FullMethodName]);
            }
        }
        return found;
    }
    finally
    {
        File.Delete(converted);
    }
}

static object? Field(TraceEvent one, string name) => Plain(one.PayloadByName(name));

static object? Plain(object? value) => value switch
{
    Enum member => Convert.ToInt64(member),
    float real => Plain(double.Parse(real.ToString("R"))),
    double real when !double.IsFinite(real) => real.ToString(CultureInfo.InvariantCulture),
    DateTime time => time.ToUniversalTime().ToString("O"),
    string text => text,
    IDictionary<string, object> members =>
        members.ToDictionary(member => member.Key, member => Plain(member.Value)),
    IEnumerable items => items.Cast<object>().Select(Plain).ToList(),
    _ => value,
};
