// Raises events of many kinds, once, before it is ready.
using System.Diagnostics.Tracing;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

namespace Workloads;

[EventSource(Name = "Workloads-Plain")]
public sealed class PlainEvents : EventSource
{
    public static readonly PlainEvents Log = new();

    [Event(1)]
    public void Integers(sbyte i8, byte u8, short i16, ushort u16, int i32, uint u32, long i64,
        ulong u64) => WriteEvent(1, i8, u8, i16, u16, i32, u32, i64, u64);

    [Event(2)]
    public void Reals(float single, double real) => WriteEvent(2, single, real);

    [Event(3)]
    public void Others(bool flag, char letter, Guid guid, DateTime when, DayOfWeek day) =>
        WriteEvent(3, flag, letter, guid, when, day);

    [Event(4)]
    public void Text(string text) => WriteEvent(4, text);

    [Event(5)]
    public void Called(string caller) => WriteEvent(5, caller);

    [Event(6)]
    public void RequestStart(string path, int number) => WriteEvent(6, path, number);

    [Event(7)]
    public void RequestStop(long status, long bytes) => WriteEvent(7, status, bytes);

    [Event(8)]
    public void Blob(byte[] bytes) => WriteEvent(8, bytes);

    // A common slip: the overload that this picks writes two longs.
    [Event(9)]
    public void Widened(int small, long large) => WriteEvent(9, small, large);
}

[EventSource(Name = "Workloads-Rich")]
sealed class RichEvents() : EventSource(EventSourceSettings.EtwSelfDescribingEventFormat)
{
    [Event(1)]
    public void Arrays(int[] numbers, double[] reals, string after) =>
        WriteEvent(1, numbers, reals, after);

    [Event(2)]
    public void Pairs(IEnumerable<KeyValuePair<string, string>> pairs) => WriteEvent(2, pairs);

    [Event(3)]
    public void Flags(bool first, bool second, int after) => WriteEvent(3, first, second, after);
}

sealed class Eventful : Scenario
{
    const int Generations = 6;
    const int MethodsPerGeneration = 20;

    static object? kept;

    public override void Start(string[] arguments)
    {
        WritePayloads();
        ReuseCodeAddresses();
        Contend();
        for (int i = 0; i < 3; i++)
        {
            Task.Run(() => Fail(i)).Wait();
            kept = new byte[200_000];
        }
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        GC.KeepAlive(kept);
    }

    static void WritePayloads()
    {
        PlainEvents plain = PlainEvents.Log;
        plain.Integers(sbyte.MinValue, byte.MaxValue, short.MinValue, ushort.MaxValue, int.MinValue,
            uint.MaxValue, long.MinValue, ulong.MaxValue);
        plain.Reals(0.1f, 0.1 + 0.2);
        plain.Reals(float.NaN, double.NegativeInfinity);
        plain.Others(true, 'é', Guid.Parse("00112233-4455-6677-8899-aabbccddeeff"),
            new DateTime(2020, 2, 29, 1, 2, 3, DateTimeKind.Utc).AddTicks(4567), DayOfWeek.Friday);
        plain.Text("Größe 合計 😀 \"quoted\" \\ \n\u001b[2J\u009b\u202e");
        plain.Text("lone \ud800 surrogate");
        plain.Text("");
        plain.Blob([1, 2, 255]);
        plain.Widened(1, 2);
        plain.RequestStart("/orders", 1);
        plain.RequestStop(200, 5);

        using var rich = new RichEvents();
        rich.Arrays([1, -2, 3], [], "end");
        rich.Pairs([new("a", "b"), new("c", "")]);
        rich.Flags(true, false, 7);
        rich.Write("Nested", new { order = new { id = 7L, price = new { net = 1.5 } }, by = "me" });
        rich.Write("Unusual", new { flag = true, money = 1.25m, span = TimeSpan.FromSeconds(1) });
    }

    // Each method logs its own name. The runtime frees those of one generation before the next.
    static void ReuseCodeAddresses()
    {
        for (int generation = 0; generation < Generations; generation++)
        {
            for (int index = 0; index < MethodsPerGeneration; index++)
            {
                RunDynamic($"Dynamic{generation}_{index}", padding: (generation + index) % 3);
            }
            for (int round = 0; round < 3; round++)
            {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunDynamic(string name, int padding)
    {
        var method = new DynamicMethod(name, typeof(int), [typeof(Action<string>)]);
        ILGenerator code = method.GetILGenerator();
        for (int call = 0; call <= padding; call++)
        {
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Ldstr, name);
            code.Emit(OpCodes.Callvirt, typeof(Action<string>).GetMethod("Invoke")!);
        }
        code.Emit(OpCodes.Ldc_I4_0);
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Func<Action<string>, int>>()(PlainEvents.Log.Called);
    }

    static void Contend()
    {
        object gate = new();
        var waiter = new Thread(() =>
        {
            lock (gate)
            {
                kept = gate;
            }
        });
        lock (gate)
        {
            long before = Monitor.LockContentionCount;
            waiter.Start();
            while (Monitor.LockContentionCount == before)
            {
                Thread.Sleep(5);
            }
            Thread.Sleep(5);
        }
        waiter.Join();
    }

    static void Fail(int number)
    {
        try
        {
            throw new InvalidOperationException($"failure {number}");
        }
        catch (InvalidOperationException error) when (error.Message.Length > 0)
        {
            kept = error;
        }
    }
}
