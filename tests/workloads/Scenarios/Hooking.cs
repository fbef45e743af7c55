// Plays a library that puts its own SIGRTMIN handler over whichever is there. Each report hooks or
// unhooks.
namespace Workloads;

sealed class Hooking : Scenario
{
    const int Signal = 34;
    ulong[]? covered;

    public override void Start(string[] arguments) =>
        Repeat("spin", () => Work.Sink += Work.Spin(100_000));

    public override object Report()
    {
        if (covered == null)
        {
            sigaction(Signal, null, covered = new ulong[19]);
            var own = (ulong[])covered.Clone();
            own[0] = (ulong)NativeLibrary.GetExport(NativeLibrary.Load("libc.so.6"), "getpid");
            sigaction(Signal, own, null);
        }
        else
        {
            sigaction(Signal, covered, null);
            covered = null;
        }
        return new { };
    }

    [DllImport("libc")]
    static extern int sigaction(int signal, ulong[]? action, [Out] ulong[]? previous);
}
