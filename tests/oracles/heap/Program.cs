// Dumps a process, and prints as JSON what ClrMD reaches from its roots: for each method table the
// type's name, a count and bytes.
using System.Text.Json;
using Microsoft.Diagnostics.Runtime;

using DataTarget dump = DataTarget.CreateSnapshotAndAttach(int.Parse(args[0]));
using ClrRuntime runtime = dump.ClrVersions.Single().CreateRuntime();
var reached = new HashSet<ulong>();
var waiting = new Stack<ClrObject>();
var totals = new Dictionary<ClrType, (long Count, ulong Bytes)>();

void Reach(ClrObject found)
{
    if (found.IsValid && !found.IsFree && reached.Add(found.Address))
    {
        waiting.Push(found);
    }
}

foreach (ClrRoot root in runtime.Heap.EnumerateRoots())
{
    Reach(root.Object);
}
while (waiting.TryPop(out ClrObject current))
{
    (long count, ulong bytes) = totals.GetValueOrDefault(current.Type!);
    totals[current.Type!] = (count + 1, bytes + current.Size);
    foreach (ClrObject target in current.EnumerateReferences(considerDependantHandles: true))
    {
        Reach(target);
    }
}
Console.WriteLine(JsonSerializer.Serialize(
    totals.Select(total => new { name = total.Key.Name, count = total.Value.Count, bytes = total.Value.Bytes })));
