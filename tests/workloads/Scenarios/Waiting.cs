// One thread that works and waits in several ways, and times each phase by the wall clock.
using System.Diagnostics;
using System.Net;
using System.Net.Sockets;

namespace Workloads;

sealed class Waiting : Scenario
{
    readonly Dictionary<string, StrongBox<long>> phases = new();
    readonly ManualResetEvent never = new(false);
    readonly Socket silent = new(AddressFamily.InterNetwork, SocketType.Dgram, ProtocolType.Udp);

    public override void Start(string[] arguments)
    {
        silent.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        Action[] methods = [Compute, ComputeBriefly, Sleep, WaitForEvent, PollSocket, Nap];
        foreach (Action method in methods)
        {
            phases[$"Workloads.Waiting.{method.Method.Name}"] = new();
        }
        StrongBox<long>[] totals = phases.Values.ToArray();
        Repeat("phases", () =>
        {
            int chosen = Random.Shared.Next(methods.Length);
            long start = Stopwatch.GetTimestamp();
            methods[chosen]();
            Interlocked.Add(ref totals[chosen].Value, Stopwatch.GetTimestamp() - start);
        });
        // These leave an idle pool worker, a gate thread and a timer thread behind.
        Task.Delay(1).Wait();
        Task.Run(() => { }).Wait();
    }

    public override object Report() =>
        phases.ToDictionary(phase => phase.Key, phase => Volatile.Read(ref phase.Value.Value));

    [MethodImpl(Work.Stable)]
    static void Compute() => Work.Sink += Work.Spin(Work.Jitter(8_000_000));

    [MethodImpl(Work.Stable)]
    static void ComputeBriefly() => Work.Sink += Work.Spin(Work.Jitter(1_000_000));

    [MethodImpl(Work.Stable)]
    static void Sleep()
    {
        Thread.Sleep(12);
        Work.Sink++;
    }

    [MethodImpl(Work.Stable)]
    void WaitForEvent() => Work.Sink += never.WaitOne(5) ? 1UL : 0;

    [MethodImpl(Work.Stable)]
    void PollSocket() => Work.Sink += silent.Poll(3_000, SelectMode.SelectRead) ? 1UL : 0;

    [MethodImpl(Work.Stable)]
    static void Nap() => Work.Sink += (ulong)usleep(1_000);

    [DllImport("libc")]
    static extern int usleep(int microseconds);
}
