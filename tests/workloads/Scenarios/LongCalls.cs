// Half of the time goes to system calls that each last for several kernel ticks.
namespace Workloads;

sealed class LongCalls : SelfTimed
{
    readonly byte[] buffer = new byte[32 << 20];

    public override void Start(string[] arguments) => Cycle(InKernel, InUser);

    [MethodImpl(Work.Stable)]
    void InKernel() => Work.Sink += (ulong)getrandom(buffer, Work.Jitter(10_000_000), 0);

    [MethodImpl(Work.Stable)]
    void InUser() => Work.Sink += Work.Spin(Work.Jitter(10_000_000));

    [DllImport("libc")]
    static extern nint getrandom(byte[] buffer, nint size, int flags);
}
