// Burns CPU in one method of each kind that the compiler or the runtime names oddly.
namespace Workloads;

sealed class Names : Scenario
{
    const int Rounds = 300_000;

    static class Cache<T>
    {
        [MethodImpl(Work.Stable)]
        public static void Get() => Work.Sink += Work.Mix(Rounds);
    }

    static class Outer
    {
        public static class Inner
        {
            [MethodImpl(Work.Stable)]
            public static void Nested() => Work.Sink += Work.Mix(Rounds);
        }
    }

    public override void Start(string[] arguments)
    {
        Func<long, ulong> markup = Emitted.Dynamic("</script><b>");
        Action[] steps =
        [
            Plain, Cache<int>.Get, Convert<double>, Outer.Inner.Nested, () => LoadAsync().Wait(),
            MakeLambda(), WithLocal, () => Work.Sink += markup(Rounds),
        ];
        Repeat("names", () => steps[Random.Shared.Next(steps.Length)]());
    }

    [MethodImpl(Work.Stable)]
    static void Plain() => Work.Sink += Work.Spin(Rounds);

    [MethodImpl(Work.Stable)]
    static void Convert<T>() => Work.Sink += Work.Mix(Rounds);

    // After the await, only the state machine's MoveNext is on the stack.
    static async Task LoadAsync()
    {
        await Task.Yield();
        Work.Sink += Work.Spin(Rounds);
    }

    static Action MakeLambda() => [MethodImpl(Work.Stable)] () => Work.Sink += Work.Mix(Rounds);

    static void WithLocal()
    {
        Helper();

        [MethodImpl(Work.Stable)]
        static void Helper() => Work.Sink += Work.Mix(Rounds);
    }
}
