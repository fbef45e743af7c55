// Prints, as JSON, how many events of each kind TraceEvent finds in a trace, and how many lost.
// Usage: CountsOracle FILE.nettrace
using System.Text.Json;
using Microsoft.Diagnostics.Tracing;

using var source = new EventPipeEventSource(args[0]);
var counts = new Dictionary<string, long>();
source.Clr.All += _ => { };
source.Dynamic.All += _ => { };
source.AllEvents += one =>
{
    string kind = $"{one.ProviderName}/{one.EventName}";
    counts[kind] = counts.GetValueOrDefault(kind) + 1;
};
source.Process();
Console.WriteLine(JsonSerializer.Serialize(new { counts, lost = source.EventsLost }));
