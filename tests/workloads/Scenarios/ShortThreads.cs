// Half of the work is done on threads that live for less than one tick.
namespace Workloads;

sealed class ShortThreads : SelfTimed
{
    public override void Start(string[] arguments)
    {
        Action brief = Timed(OnBriefThread);
        Action lasting = Timed(OnLastingThread);
        Repeat("lasting", () =>
        {
            var thread = new Thread(brief.Invoke);
            thread.Start();
            thread.Join();
            lasting();
        });
    }

    [MethodImpl(Work.Stable)]
    void OnBriefThread() => Work.Sink += Work.Spin(Work.Jitter(800_000));

    [MethodImpl(Work.Stable)]
    void OnLastingThread() => Work.Sink += Work.Spin(Work.Jitter(800_000));
}
