// Managed code calls C that has no frame pointers, which calls managed code.
namespace Workloads;

sealed unsafe class Callback : Scenario
{
    public override void Start(string[] arguments)
    {
        var native = new NativeCode(arguments[0]);
        Repeat("callback", () => Outer(native));
    }

    [MethodImpl(Work.Stable)]
    static void Outer(NativeCode native) => Work.Sink += native.CallBack(&Inner);

    [UnmanagedCallersOnly]
    static ulong Inner() => Work.Spin(500_000) + 1;
}
