// Two methods that burn CPU 70:30, beside 200 sleeping threads.
namespace Workloads;

sealed class Split : SelfTimed
{
    public override void Start(string[] arguments)
    {
        Busy.StartSleepers(200);
        Cycle(Seventy, Thirty);
    }

    [MethodImpl(Work.Stable)]
    void Seventy() => Work.Sink += Work.Mix(Work.Jitter(700_000));

    [MethodImpl(Work.Stable)]
    void Thirty() => Work.Sink += Work.Mix(Work.Jitter(300_000));
}
