// A thread that sleeps at each of the recursion depths given as arguments, and one that waits below
// a frame of no fixed size.
namespace Workloads;

sealed class DeepWaits : Scenario
{
    public override void Start(string[] arguments)
    {
        using var arrived = new CountdownEvent(arguments.Length);
        foreach (string depth in arguments)
        {
            Spawn($"depth {depth}", () => Work.Sink += Recurse(int.Parse(depth), arrived));
        }
        Spawn("stackalloc", () => Work.Sink += Allocate(1000));
        arrived.Wait();
    }

    [MethodImpl(Work.Stable)]
    static ulong Recurse(int depth, CountdownEvent arrived)
    {
        if (depth > 1)
        {
            return Recurse(depth - 1, arrived) + 1;
        }
        arrived.Signal();
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    [MethodImpl(Work.Stable)]
    static ulong Allocate(int size)
    {
        Span<byte> bytes = stackalloc byte[size];
        return (ulong)pause() + bytes[size / 2];
    }

    [DllImport("libc")]
    static extern int pause();
}
