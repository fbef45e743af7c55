// Compiles as many methods as the argument says, then calls them at random.
namespace Workloads;

sealed class ManyMethods : Scenario
{
    public override void Start(string[] arguments)
    {
        Func<long, ulong>[] methods = Emitted.Compile(int.Parse(arguments[0])).ToArray();
        Repeat("caller", () => Work.Sink += methods[Random.Shared.Next(methods.Length)](500_000));
    }
}
