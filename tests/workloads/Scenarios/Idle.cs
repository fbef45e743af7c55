// A process that does nothing.
namespace Workloads;

sealed class Idle : Scenario
{
    public override void Start(string[] arguments)
    {
    }
}
