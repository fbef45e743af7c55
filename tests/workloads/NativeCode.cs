// The functions of native/frameless.c.
namespace Workloads;

sealed unsafe class NativeCode(string path)
{
    public readonly delegate* unmanaged<long, ulong> Spin =
        (delegate* unmanaged<long, ulong>)Find(path, "frameless_spin");

    public readonly delegate* unmanaged<delegate* unmanaged<ulong>, ulong> CallBack =
        (delegate* unmanaged<delegate* unmanaged<ulong>, ulong>)Find(path, "frameless_outer");

    static nint Find(string path, string name) =>
        NativeLibrary.GetExport(NativeLibrary.Load(path), name);
}
