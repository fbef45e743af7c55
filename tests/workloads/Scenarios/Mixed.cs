// The accuracy workload: frameless leaves, native library code, system calls and naps.
namespace Workloads;

sealed unsafe class Mixed : SelfTimed
{
    readonly byte[] buffer = new byte[1 << 20];
    NativeCode native = null!;

    public override void Start(string[] arguments)
    {
        native = new NativeCode(arguments[0]);
        Cycle(LongLeaf, ShortLeaves, Library, SystemCalls, Nap);
    }

    [MethodImpl(Work.Stable)]
    void LongLeaf() => Work.Sink += Work.Spin(Work.Jitter(1_500_000));

    [MethodImpl(Work.Stable)]
    void ShortLeaves()
    {
        for (int calls = Work.Jitter(50_000); calls > 0; calls--)
        {
            Work.Sink += Work.Spin(12);
        }
    }

    [MethodImpl(Work.Stable)]
    void Library() => Work.Sink += native.Spin(Work.Jitter(800_000));

    [MethodImpl(Work.Stable)]
    void SystemCalls() => Work.Sink += (ulong)getrandom(buffer, Work.Jitter(400_000), 0);

    [MethodImpl(Work.Stable)]
    void Nap()
    {
        usleep(Work.Jitter(1_500));
        Work.Sink += Work.Spin(Work.Jitter(300_000));
    }

    [DllImport("libc")]
    static extern nint getrandom(byte[] buffer, nint size, int flags);

    [DllImport("libc")]
    static extern int usleep(int microseconds);
}
