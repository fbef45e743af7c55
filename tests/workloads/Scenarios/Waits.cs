// Threads that alternate between work and timed waits, and count the waits that go wrong.
using System.Net;
using System.Net.Sockets;

namespace Workloads;

sealed class Waits : Scenario
{
    sealed class Tally
    {
        public long Expired { get; set; }
        public long Interrupted { get; set; }
    }

    readonly Dictionary<string, Tally> tallies = new();

    public override void Start(string[] arguments)
    {
        Socket polled = SilentSocket();
        Socket received = SilentSocket();
        var buffer = new byte[1];
        Watch("poll", () => poll(0, 0, 2) == 0);
        Watch("nanosleep", () => usleep(1_000) == 0);
        // The runtime restarts these two after a signal, so a steady stream makes them endless.
        Watch("Socket.Poll", () => !polled.Poll(100_000, SelectMode.SelectRead));
        Watch("Receive", () =>
        {
            received.Receive(buffer, SocketFlags.None, out SocketError error);
            return error == SocketError.TimedOut;
        });
    }

    public override object Report() => tallies;

    void Watch(string name, Func<bool> waitExpires)
    {
        Tally tally = tallies[name] = new Tally();
        Repeat(name, () =>
        {
            Work.Sink += Work.Spin(Work.Jitter(300_000));
            _ = waitExpires() ? tally.Expired++ : tally.Interrupted++;
        });
    }

    static Socket SilentSocket()
    {
        var socket = new Socket(AddressFamily.InterNetwork, SocketType.Dgram, ProtocolType.Udp);
        socket.Bind(new IPEndPoint(IPAddress.Loopback, 0));
        socket.ReceiveTimeout = 100;
        return socket;
    }

    [DllImport("libc")]
    static extern int poll(nint descriptors, nuint count, int milliseconds);

    [DllImport("libc")]
    static extern int usleep(int microseconds);
}
