// Known names, fields, statics and stacks for plug-ins to ask about. Each report is one round of
// throwing, compiling, loading, unloading and collecting, and says what the round did. With the
// argument "keep" nothing is unloaded, which could leave the round's frames unnamed.
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.Loader;
using Workloads.Exhibits;

namespace Workloads;

sealed class Served : Scenario
{
    const int Throws = 6;

    readonly byte[] image = File.ReadAllBytes(typeof(Served).Assembly.Location);
    readonly List<Exception> kept = new();
    readonly List<WeakReference> contexts = new();
    readonly ConditionalWeakTable<object, object> notes = new();
    List<object>? keptLoaded;
    int parkedTid;

    [DllImport("libc")]
    static extern int gettid();

    public override void Start(string[] arguments)
    {
        keptLoaded = arguments.Contains("keep") ? new() : null;
        Fault.Prepare();
        Fault<string, int[,]>.Prepare(11, "first");
        Fault<string, string>.Prepare(12, "other one"); // shares its code with that
        Spawn("parked", ParkOuter);
        SpinWait.SpinUntil(() => parkedTid != 0);
    }

    public override object Report()
    {
        ThrowAll();
        Work.Sink += Emitted.Dynamic("Fleeting")(1);
        Type emitted = EmitAndCall();
        notes.AddOrUpdate(this, emitted); // until the next round
        keptLoaded?.Add(emitted);
        contexts.Add(LoadAndUnload());
        var brief = new Thread(() => { }) { Name = "brief" };
        brief.Start();
        brief.Join();
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        for (int count = 0; count < 4; count++)
        {
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
            GC.WaitForPendingFinalizers();
        }
        var sample = new Fault<string, int[,]>();
        GC.KeepAlive(RuntimeHelpers.GetUninitializedObject(sample.GetType())); // warms it up
        long before = GC.GetAllocatedBytesForCurrentThread();
        GC.KeepAlive(RuntimeHelpers.GetUninitializedObject(sample.GetType()));
        long faultBytes = GC.GetAllocatedBytesForCurrentThread() - before;
        return new
        {
            throws = Throws,
            kept = kept.Select(AddressOf).ToList(),
            faultBytes,
            codeOffset = sample.CodeOffset(),
            unloaded = contexts.Count(context => !context.IsAlive),
            collections = GC.CollectionCount(2),
            answer = Answer(),
            tid = gettid(),
            parkedTid,
        };
    }

    static long AddressOf(object item) => Unsafe.As<object, nint>(ref item);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Answer() => 1;

    [MethodImpl(Work.Stable)]
    void ThrowAll()
    {
        for (int count = 0; count < Throws; count++)
        {
            try
            {
                GC.KeepAlive(new byte[1000]); // a gap for the collector to close
                Work.Sink += Throw<long>();
            }
            catch (Fault fault) when (fault.Code > 0)
            {
                if (count % 2 == 0)
                {
                    kept.Add(fault);
                }
            }
            finally
            {
                Work.Sink++;
            }
        }
    }

    [MethodImpl(Work.Stable)]
    static ulong Throw<T>() => throw new Fault<string, int[,]>();

    [MethodImpl(Work.Stable)]
    void ParkOuter() => Work.Sink += ParkInner();

    [MethodImpl(Work.Stable)]
    ulong ParkInner()
    {
        Fault.Local = 77;
        parkedTid = gettid();
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    [MethodImpl(Work.Stable)]
    static Type EmitAndCall()
    {
        const FieldAttributes shared = FieldAttributes.Public | FieldAttributes.Static;
        TypeBuilder outer = AssemblyBuilder
            .DefineDynamicAssembly(new("Made"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Made").DefineType("Made.Outer", TypeAttributes.Public);
        TypeBuilder inner = outer.DefineNestedType("Größe", TypeAttributes.NestedPublic);
        inner.DefineField("Count", typeof(int), shared);
        inner.DefineMethod("Run", MethodAttributes.Public | MethodAttributes.Static)
            .GetILGenerator().Emit(OpCodes.Ret);
        outer.CreateType();
        Type type = inner.CreateType();
        type.GetField("Count")!.SetValue(null, 3);
        type.GetMethod("Run")!.Invoke(null, null);
        return type;
    }

    [MethodImpl(Work.Stable)]
    WeakReference LoadAndUnload()
    {
        var context = new AssemblyLoadContext("guest", isCollectible: true);
        Assembly guest = context.LoadFromStream(new MemoryStream(image));
        guest.GetType(typeof(PlugIn).FullName!)!.GetMethod(nameof(PlugIn.Set))!.Invoke(null, [5]);
        // This class is of a module that stays, and its argument's element of one that goes.
        Type mixed = typeof(Generic<>)
            .MakeGenericType(guest.GetType(typeof(Node).FullName!)!.MakeArrayType());
        mixed.GetMethod("Set")!.Invoke(null, [null, 1]);
        GC.Collect();
        keptLoaded?.Add(guest);
        context.Unload();
        return new WeakReference(context, trackResurrection: true);
    }

    class Fault : Exception
    {
        public const int Limit = 9;
        public static long Total;
        public static string? Label;
        public static Point Where;
        [ThreadStatic] public static int Local;

        public int Code = 1234;

        public static void Prepare() => (Total, Label, Where) = (-5, new('x', 4), new(3, 4));

        public unsafe long CodeOffset()
        {
            fixed (int* code = &Code)
            {
                return (long)code - AddressOf(this);
            }
        }
    }

    sealed class Fault<TFirst, TSecond> : Fault
    {
        public static int PerInstantiation;
        public static Point Corner;
        public static TFirst? First;
        [ThreadStatic] public static int Own;

        public static void Prepare(int number, TFirst first) =>
            (PerInstantiation, Corner, First, Own) = (number, new(number, 2), first, number);
    }
}
