// Works at each of the recursion depths given as arguments.
namespace Workloads;

sealed class Deep : Scenario
{
    public override void Start(string[] arguments)
    {
        int[] depths = arguments.Select(int.Parse).ToArray();
        Repeat("deep", () => Work.Sink += Recurse(depths[Random.Shared.Next(depths.Length)]));
    }

    [MethodImpl(Work.Stable)]
    static ulong Recurse(int depth) => (depth > 1 ? Recurse(depth - 1) : Work.Spin(500_000)) + 1;
}
