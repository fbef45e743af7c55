// Computes and throws under native/apm.c, and reports what that profiler has seen.
namespace Workloads;

sealed class Monitored : Scenario
{
    public override void Start(string[] arguments) => Repeat("monitored", Operate);

    public override object Report() =>
        new { ticks = Read("apm_ticks"), exceptions = Read("apm_exceptions") };

    static long Read(string counter)
    {
        nint apm = NativeLibrary.Load(Environment.GetEnvironmentVariable("CORECLR_PROFILER_PATH")!);
        return Marshal.ReadInt64(NativeLibrary.GetExport(apm, counter));
    }

    [MethodImpl(Work.Stable)]
    static void Operate()
    {
        try
        {
            throw new InvalidOperationException();
        }
        catch (InvalidOperationException)
        {
        }
        Work.Sink += Work.Spin(2_000_000);
    }
}
