// The process's signal handlers, which /proc does not show.
namespace Workloads;

static class Signals
{
    const int Last = 64;

    /// <summary>Each signal's handler, mask and flags.</summary>
    public static string[] Describe() => Enumerable.Range(1, Last).Select(Describe).ToArray();

    static unsafe string Describe(int signal)
    {
        // glibc's struct sigaction: the handler, 128 bytes of mask (8 of them used), the flags.
        ulong* action = stackalloc ulong[19];
        return sigaction(signal, null, action) == 0
            ? $"{signal}: {action[0]:x} mask {action[1]:x} flags {(uint)action[17]:x}"
            : $"{signal}: reserved";
    }

    [DllImport("libc")]
    static extern unsafe int sigaction(int signal, ulong* action, ulong* previous);
}
