// Throws through filters on four threads while collections move the exceptions, and ends the process
// if a handler gets another object than the one that was thrown.
namespace Workloads;

sealed class Filtering : Scenario
{
    long caught;

    public override void Start(string[] arguments)
    {
        for (int count = 0; count < 4; count++)
        {
            Repeat("thrower", ThrowAndCatch);
        }
        Repeat("collector", () =>
        {
            GC.Collect(0, GCCollectionMode.Forced, blocking: true, compacting: true);
            Thread.Sleep(1);
        });
    }

    public override object Report() => new { caught };

    static bool Check(Exception given, Exception thrown)
    {
        if (!ReferenceEquals(given, thrown))
        {
            Environment.FailFast("a handler was given a stale exception");
        }
        return true;
    }

    static void Raise(Exception thrown) => throw thrown;

    void ThrowAndCatch()
    {
        GC.KeepAlive(new byte[100]);
        var thrown = new InvalidOperationException();
        try
        {
            Raise(thrown);
        }
        catch (Exception given) when (Check(given, thrown))
        {
            Check(given, thrown);
            Interlocked.Increment(ref caught);
        }
    }
}
