// A quiet heap with objects of every shape, held by every kind of root, amid garbage. It answers with
// the count of each of its own types that is alive, and of the GCs so far.
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;

namespace Workloads;

sealed class Menagerie : Scenario
{
    static readonly Dictionary<string, int> Alive = new();
    static readonly ManualResetEventSlim Never = new();
    static readonly CountdownEvent Parked = new(5);
    static readonly ConditionalWeakTable<object, object> Table = new();
    static readonly List<object> Shapes = new();
    static Mixed InStatic;

    [ThreadStatic]
    static object? PerThread;

    public override void Start(string[] arguments)
    {
        // On a thread that ends, so that no stack keeps stale pointers to what is to be garbage,
        // and first, so that its GCs move nothing under the other threads' stale pointers.
        var maker = new Thread(MakeAll);
        maker.Start();
        maker.Join();
        Spawn("keeper", HoldInThreadStatic);
        Spawn("holder", HoldOnStack);
        Spawn("interior", HoldByInteriorPointer);
        Spawn("caller", HoldInNativeCall);
        Parked.Wait();
    }

    public override object Report() => new { alive = Alive, collections = GC.CollectionCount(0) };

    static T[] Make<T>(int count) where T : new()
    {
        lock (Alive)
        {
            Alive[typeof(T).Name] = Alive.GetValueOrDefault(typeof(T).Name) + count;
        }
        var made = new T[count];
        for (int i = 0; i < count; i++)
        {
            made[i] = new T();
            GC.KeepAlive(new Litter());
        }
        return made;
    }

    static void Park()
    {
        Parked.Signal();
        Never.Wait();
    }

    static void HoldOnStack()
    {
        OnStack[] held = Make<OnStack>(1001);
        Park();
        GC.KeepAlive(held);
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static void HoldByInteriorPointer()
    {
        ref ByInterior middle = ref Make<ByInterior>(1002)[500];
        Park();
        GC.KeepAlive(middle);
    }

    [DllImport("libc")]
    static extern int pause();

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static void HoldInNativeCall()
    {
        InCaller[] held = Make<InCaller>(1009);
        Parked.Signal();
        while (held.Length > 0 && pause() != 0)
        {
            GC.KeepAlive(held[0]);
        }
    }

    static void HoldInThreadStatic()
    {
        // The oracle finds a thread's statics by its Thread, which this puts among them.
        GC.KeepAlive(Thread.CurrentThread);
        PerThread = Make<InThreadStatic>(1003);
        Park();
    }

    static void MakeAll()
    {
        Shapes.Add(Make<Old>(50_000));
        Shapes.Add(MakeCollectible());
        MakeAndDrop<Stuck>(1);
        GC.Collect();
        Stuck.Entered.Wait();
        MakeAndDrop<Finalizable>(1004);
        GC.Collect();
        Shapes.Add(Make<Young>(50_000));
        Shapes.Add(Make<InStruct>(1005).Select(one => new Mixed { First = one, Last = one }).ToArray());
        Shapes.Add(new object[,] { { Make<InMatrix>(1)[0], "literal" }, { 1.5, new int[3, 4, 5] } });
        Shapes.Add(GC.AllocateArray<byte>(5000, pinned: true));
        Shapes.Add(Enumerable.Range(0, 20_000).ToDictionary(key => key, key => key.ToString()));
        InStatic.Last = Make<InStaticStruct>(1006);
        GCHandle.Alloc(Make<ByHandle>(1007));
        GCHandle.Alloc(new long[777], GCHandleType.Pinned);
        GCHandle.Alloc(new WeaklyHeld(), GCHandleType.Weak);
        // Each value is the next key, and the later links come first in the handle table.
        Dependent[] chain = Make<Dependent>(50);
        for (int i = chain.Length - 1; i > 0; i--)
        {
            Table.Add(chain[i - 1], chain[i]);
        }
        Shapes.Add(chain[0]);
        Table.Add(new object(), new WeaklyHeld());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeAndDrop<T>(int count) where T : new() => Make<T>(count);

    static object MakeCollectible()
    {
        TypeBuilder builder = AssemblyBuilder
            .DefineDynamicAssembly(new AssemblyName("Plugin"), AssemblyBuilderAccess.RunAndCollect)
            .DefineDynamicModule("Plugin").DefineType("Plugin.Part", TypeAttributes.Public);
        builder.DefineField("Kept", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
        Type type = builder.CreateType();
        type.GetField("Kept")!.SetValue(null, Make<InCollectible>(1008));
        return Activator.CreateInstance(type)!;
    }

    struct Mixed
    {
        public object? First;
        public decimal Between { get; set; }
        public object? Last;
    }

    // Keeps the finalizer thread, so that the queue stays as it is.
    sealed class Stuck
    {
        public static readonly ManualResetEventSlim Entered = new();

        ~Stuck()
        {
            Entered.Set();
            Park();
            GC.KeepAlive(this);
        }
    }

    sealed class Finalizable
    {
        ~Finalizable() => Never.Wait();
    }

    sealed class Litter;

    sealed class WeaklyHeld;

    sealed class Old;

    sealed class Young;

    sealed class OnStack;

    sealed class ByInterior;

    sealed class InCaller;

    sealed class ByHandle;

    sealed class Dependent;

    sealed class InStruct;

    sealed class InMatrix;

    sealed class InStaticStruct;

    sealed class InThreadStatic;

    sealed class InCollectible;
}
