// Makes a known number of calls of every shape, and prints what they compute. Each question is one
// round; with the argument "once" it does a round and exits.
using System.Diagnostics;
using System.Runtime.Intrinsics;

namespace Workloads;

sealed class Calls : Scenario
{
    const int Repeats = 1000;
    readonly Func<int, int>[] handWritten = HandWritten.Load("Lasting", collectible: false);
    readonly Func<int, int>[] collectible = HandWritten.Load("Passing", collectible: true);

    public override void Start(string[] arguments)
    {
        if (arguments.Contains("once"))
        {
            Console.WriteLine(Report());
            Environment.Exit(0);
        }
    }

    public override object Report()
    {
        long sum = Traced.Round(() => Optimized() + Looping() + OnThreads() + Exceptions());
        sum += handWritten.Sum(method => method(100_001)) + collectible[0](2);
        sum += Abandon(Traced.Escape) + Abandon(handWritten[^1]) + Abandon(collectible[^1]);
        sum += Traced.WaitAsync(5).Result + Traced.Sequence(4).Sum();
        var box = new Traced.Box<int>(1);
        sum += box.Renamed(3) + box.DrainWith<string>(3) + box.Overloaded(3) + box.IndexOf(1);
        sum += Traced.Descend<int>(3);
        return $"result {sum} {Floats()} line {Traced.Line()}";
    }

    // Compiled with inlining before any tracer comes.
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static long Optimized()
    {
        long sum = 0;
        int[] numbers = [1, 2, 3];
        for (int i = 0; i < Repeats; i++)
        {
            sum += Traced.Tiny(i) + Traced.Choose(i) + Traced.OnStack(i) + Traced.Locked(i);
            sum += Traced.First(numbers)++ + Traced.Rest(numbers)[0] + new Traced.Box<int>(i).Get();
            sum += new Traced.Box<string>("ab").Get().Length + Traced.Same(i) + Traced.Same("c")[0];
            sum += Traced.Longs(i, 2, 3, 4, 5, 6, 7).Second + Traced.Large(i).Item4;
        }
        return sum + Traced.Fibonacci(20) + Traced.CountDown(1_000_000, 0) + Traced.Forward();
    }

    // Long enough for on-stack replacement, of this loop and of the one in Spin.
    static long Looping()
    {
        long sum = Traced.Spin(200_000);
        for (int i = 0; i < 100 * Repeats; i++)
        {
            sum += Traced.Tiny(i);
        }
        return sum;
    }

    static long OnThreads()
    {
        long sum = 0;
        for (int wave = 0; wave < 5; wave++)
        {
            Thread[] threads = [.. Enumerable.Range(0, 4).Select(_ => new Thread(Work))];
            Array.ForEach(threads, thread => thread.Start());
            GC.Collect();
            Array.ForEach(threads, thread => thread.Join());
        }
        return sum;

        void Work()
        {
            for (int i = 0; i < Repeats; i++)
            {
                Interlocked.Add(ref sum, Traced.Shared(i));
            }
        }
    }

    // The thread catches what the method throws, and then calls nothing traced ever again.
    static int Abandon(Func<int, int> method)
    {
        var caught = new TaskCompletionSource<int>();
        new Thread(() =>
        {
            caught.SetResult(Untraced.Catch(method));
            Thread.Sleep(Timeout.Infinite);
        })
        { IsBackground = true }.Start();
        return caught.Task.Result;
    }

    static long Exceptions()
    {
        long sum = Traced.Catch() + Traced.CatchOwn(2) + Traced.CatchNested() + Traced.Idle();
        try
        {
            new Func<int, int>(Traced.Reflected).Method.Invoke(null, [1]);
        }
        catch (System.Reflection.TargetInvocationException)
        {
            sum++;
        }
        return sum;
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static string Floats()
    {
        double sum = 0;
        for (int i = 0; i < Repeats; i++)
        {
            sum += Traced.Doubles(i, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8) + Traced.Single(i);
            (double first, double second) = Traced.TwoDoubles(sum);
            (long whole, double part) = Traced.Mixed(i, first);
            sum = second + whole + part + Vector256.Sum(Traced.Wide(Vector256.Create(1.5 * i)));
        }
        return sum.ToString("R");
    }
}

static class Traced
{
    const MethodImplOptions Optimized = MethodImplOptions.AggressiveOptimization;
    const int PauseMilliseconds = 20;

    public record struct Pair<TFirst, TSecond>(TFirst First, TSecond Second);

    public sealed class Box<T>(T value)
    {
        public T Get() => value;

        public int Drain(int n) => n == 0 ? 1 : Drain(n - 1);

        public int DrainWith<TOther>(int n) => n == 0 ? 2 : DrainWith<TOther>(n - 1);

        // Each ends in a call that differs from it in only one of name, signature and type.
        public int Renamed(int n) => Drain(n);

        public int Overloaded(int n) => Overloaded((long)n);

        public int Overloaded(long n) => (int)n;

        public int IndexOf(T item) => new List<T> { value }.IndexOf(item);
    }

    public static long Round(Func<long> body) => body();

    public static int Tiny(int x) => x + 1;

    public static int Shared(int x) => x * 3;

    public static T Same<T>(T value) => value;

    public static int Descend<T>(int n) => n == 0 ? 3 : Descend<T>(n - 1);

    public static ref int First(int[] numbers) => ref numbers[0];

    public static Span<int> Rest(Span<int> numbers) => numbers[1..];

    public static float Single(float x) => x / 3;

    public static double Doubles(double a, double b, double c, double d, double e, double f,
                                 double g, double h, double i) =>
        a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;

    public static Pair<long, long> Longs(long a, long b, long c, long d, long e, long f, long g) =>
        new(a, a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g);

    [MethodImpl(Optimized)]
    public static Pair<double, double> TwoDoubles(double x) => new(x / 7, x / 11);

    public static Pair<long, double> Mixed(long whole, double part) => new(whole + 1, part / 3);

    public static (long, long, long, long) Large(long x) => (x, x + 1, x + 2, x + 3);

    public static Vector256<double> Wide(Vector256<double> x) => x + Vector256.Create(1.0, 2, 3, 4);

    [MethodImpl(MethodImplOptions.Synchronized)]
    public static int Locked(int x) => Monitor.IsEntered(typeof(Traced)) ? x : -1;

    public static int Choose(int x)
    {
        switch (x % 5)
        {
            case 0: return 11;
            case 1: return 7 * x;
            case 2: return x / 2;
            case 3: return -x;
            default: return 3;
        }
    }

    public static int OnStack(int x)
    {
        Span<int> scratch = stackalloc int[1 + x % 50];
        scratch[0] += x;
        return scratch[0] + scratch[^1];
    }

    public static long Spin(int count)
    {
        long sum = 0;
        do
        {
            sum += count % 7;
        }
        while (--count > 0);
        return sum;
    }

    public static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);

    // The JIT would like to make a loop of this, and a jump of the next one's call.
    [MethodImpl(Optimized)]
    public static int CountDown(int n, int sum) => n == 0 ? sum : CountDown(n - 1, sum + n);

    [MethodImpl(Optimized)]
    public static int Forward() => Untraced.Pause(PauseMilliseconds);

    public static int Throw(int depth)
    {
        try
        {
            return depth == 0 ? throw new FormatException() : Throw(depth - 1);
        }
        finally
        {
            Cleanup();
        }
    }

    public static void Cleanup() => Work.Sink++;

    public static bool Filter(Exception exception) => exception is FormatException;

    public static int Reflected(int x) => throw new FormatException(x.ToString());

    public static int Escape(int x) => 1 / x;

    public static int Idle() => Untraced.Catch(Escape) + Untraced.Pause(PauseMilliseconds);

    public static int Catch()
    {
        try
        {
            return Throw(3);
        }
        catch (Exception exception) when (Filter(exception))
        {
            return Untraced.Pause(PauseMilliseconds);
        }
    }

    // An exception leaves one of its handlers, but not the method.
    public static int CatchOwn(int depth)
    {
        try
        {
            try
            {
                return depth == 0 ? Throw(0) : CatchOwn(depth - 1) + Throw(0);
            }
            catch (FormatException)
            {
                throw;
            }
        }
        catch (FormatException)
        {
            return Untraced.Pause(PauseMilliseconds);
        }
    }

    public static int CatchNested()
    {
        try
        {
            return Throw(0);
        }
        catch (FormatException)
        {
            return Catch();
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Line()
    {
        if (Work.Sink == 0)
        {
            return 0;
        }
        return new StackFrame(0, needFileInfo: true).GetFileLineNumber();
    }

    public static async Task<int> WaitAsync(int count)
    {
        for (int i = 0; i < count; i++)
        {
            await Task.Yield();
        }
        return count;
    }

    public static IEnumerable<int> Sequence(int count)
    {
        while (count > 0)
        {
            yield return count--;
        }
    }

    [DllImport("libc")]
    public static extern int getpid();
}

static class Untraced
{
    public static int Catch(Func<int, int> method)
    {
        try
        {
            return method(0);
        }
        catch (DivideByZeroException)
        {
            return 1;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Pause(int milliseconds)
    {
        Thread.Sleep(milliseconds);
        return milliseconds;
    }
}
