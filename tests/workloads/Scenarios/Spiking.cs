// Nearly idle, until each question plants a spike of the kind that the first argument names. Every
// kind spends its CPU time in Culprit, and the answer comes when the spike is over.
namespace Workloads;

sealed class Spiking : Scenario
{
    const int Ballast = 300 << 20;
    const int Backlog = 1000;

    string kind = "";
    int milliseconds;

    public override void Start(string[] arguments)
    {
        kind = arguments[0];
        milliseconds = int.Parse(arguments[1]);
        JsonWarmUp();
        Repeat("innocent", () =>
        {
            Work.Sink += Work.Spin(20_000);
            Thread.Sleep(50);
        });
    }

    public override object Report()
    {
        Action<Action> around = kind switch
        {
            "cpu" => WhileHeld,
            "gc-pause" => WithPause,
            "rss" => WithMemory,
            "queue" => burn => WithBacklog(burn, preferLocal: false),
            "local-queue" => burn => WithBacklog(burn, preferLocal: true),
            "exception" => WithThrows,
            _ => burn => burn(),
        };
        long began = DateTimeOffset.UtcNow.ToUnixTimeMilliseconds();
        around(() => Work.Sink += Culprit(milliseconds));
        return new[] { began, DateTimeOffset.UtcNow.ToUnixTimeMilliseconds() };
    }

    // Compiling the serializer would be a spike of its own.
    static void JsonWarmUp() => System.Text.Json.JsonSerializer.Serialize<object>(new long[1]);

    [MethodImpl(Work.Stable)]
    static ulong Culprit(int milliseconds)
    {
        ulong sum = 0;
        long end = Work.ThreadCpuNanoseconds() + milliseconds * 1_000_000L;
        while (Work.ThreadCpuNanoseconds() < end)
        {
            sum += Work.Mix(500_000);
        }
        return sum;
    }

    // A collection cannot begin while a thread is in a call that keeps to the managed mode.
    static void WithPause(Action burn)
    {
        TimeSpan before = GC.GetTotalPauseDuration();
        while (GC.GetTotalPauseDuration() - before < TimeSpan.FromMilliseconds(150))
        {
            before = GC.GetTotalPauseDuration();
            var holder = new Thread(() => HoldUp(400));
            holder.Start();
            Thread.Sleep(50);
            GC.Collect();
            holder.Join();
        }
        burn();
    }

    static unsafe void HoldUp(int milliseconds)
    {
        long* time = stackalloc long[] { 0, milliseconds * 1_000_000L };
        long everySignal = -1;
        ppoll(0, 0, time, &everySignal);
    }

    // Each mapping of a file counts as resident, and costs next to no time.
    static void WithMemory(Action burn)
    {
        const int readOnly = 1, sharedAndPopulated = 0x8001;
        using FileStream file = File.OpenRead(typeof(object).Assembly.Location);
        nint size = (nint)file.Length;
        int descriptor = (int)file.SafeFileHandle.DangerousGetHandle();
        var mappings = new nint[Ballast / size + 1];
        for (int index = 0; index < mappings.Length; index++)
        {
            mappings[index] = mmap(0, size, readOnly, sharedAndPopulated, descriptor, 0);
        }
        Linger(burn);
        Array.ForEach(mappings, mapping => munmap(mapping, size));
    }

    static void WithBacklog(Action burn, bool preferLocal)
    {
        ThreadPool.SetMinThreads(1, 1);
        ThreadPool.SetMaxThreads(1, 1);
        using var done = new CountdownEvent(Backlog);
        ThreadPool.QueueUserWorkItem(_ =>
        {
            for (int count = 0; count < Backlog; count++)
            {
                ThreadPool.QueueUserWorkItem(left => left.Signal(), done, preferLocal);
            }
            Linger(burn);
        });
        done.Wait();
    }

    // A level is measured from time to time, so it stays for as long as the file "hold" does.
    static void Linger(Action burn)
    {
        burn();
        while (File.Exists("hold"))
        {
            Thread.Sleep(20);
        }
    }

    static void WhileHeld(Action burn)
    {
        do
        {
            burn();
        }
        while (File.Exists("hold"));
    }

    static void WithThrows(Action burn)
    {
        Exception[] all = [new OtherException(), new PlantedException(), new PlantedException()];
        foreach (Exception exception in all)
        {
            try
            {
                throw exception;
            }
            catch (Exception)
            {
            }
        }
        burn();
    }

    [DllImport("libc")]
    static extern nint mmap(nint address, nint size, int protection, int flags, int file, nint at);

    [DllImport("libc")]
    static extern int munmap(nint address, nint size);

    [DllImport("libc"), SuppressGCTransition]
    static extern unsafe int ppoll(nint descriptors, nint count, long* time, long* blocked);
}

sealed class PlantedException : Exception;

sealed class OtherException : Exception;
