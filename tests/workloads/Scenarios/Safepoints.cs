// A call-free loop beside an array copy. A sampler that suspends threads blames the copy's GC poll.
namespace Workloads;

sealed class Safepoints : SelfTimed
{
    readonly object[] source = Enumerable.Range(0, 4096).Select(_ => new object()).ToArray();
    readonly object[] destination = new object[4096];

    public override void Start(string[] arguments) => Cycle(Compute, Copy);

    [MethodImpl(Work.Stable)]
    void Compute() => Work.Sink += Work.Spin(Work.Jitter(900_000));

    [MethodImpl(Work.Stable)]
    void Copy()
    {
        for (int copies = Work.Jitter(120); copies > 0; copies--)
        {
            Array.Copy(source, destination, source.Length);
        }
    }
}
