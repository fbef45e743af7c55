// Grows one kind of memory at a time: each report first takes the next step in the arguments.
using System.IO.MemoryMappedFiles;
using System.Reflection;
using System.Reflection.Emit;

namespace Workloads;

sealed class Growing : Scenario
{
    const int Mebibyte = 1 << 20;
    const int Amount = 24 * Mebibyte;
    const int SmallSize = 4000;
    const int Page = 4096;

    readonly List<object> _kept = new(2 * Amount / SmallSize);
    Queue<string> _steps = new();

    public override void Start(string[] arguments)
    {
        // With transparent huge pages, more becomes resident than was touched.
        const int disableHugePages = 41;
        prctl(disableHugePages, 1, 0, 0, 0);
        _steps = new(arguments);
    }

    public override object Report()
    {
        int collectionsBefore = GC.CollectionCount(0);
        long bytes = _steps.TryDequeue(out string? step) ? Take(step) : 0;
        long[] generations = GC.GetGCMemoryInfo().GenerationInfo.ToArray()
            .Select(generation => generation.SizeAfterBytes).ToArray();
        return new Dictionary<string, object>
        {
            ["bytes"] = bytes,
            ["collections_before"] = collectionsBefore,
            ["collections"] = GC.CollectionCount(0),
            ["generations"] = generations,
        };
    }

    // Returns the bytes that it has touched.
    long Take(string step) => step switch
    {
        "nothing" => 0,
        "objects" => InPieces(SmallSize, size => Keep(new byte[size])),
        "large-objects" => InPieces(Mebibyte, size => Keep(new byte[size])),
        "pinned-objects" => InPieces(Mebibyte, size => Keep(GC.AllocateArray<byte>(size, true))),
        "collect" => Collect(),
        "mallocs" => InPieces(SmallSize, Malloc),
        // More than one of an arena's 64 MiB heaps holds.
        "thread-mallocs" => OnThread(() => InPieces(SmallSize, Malloc, 3 * Amount)),
        // Above the most to which glibc raises its threshold for mmap.
        "large-mallocs" => InPieces(33 * Mebibyte, Malloc, 66 * Mebibyte),
        "mmap" => InPieces(Amount, size => Touch(MapAnonymous(size), size)),
        "file" => InPieces(Amount, MapFile),
        "stacks" => InPieces(Mebibyte, size => OnThread(() => TouchStack(size))),
        "code" => Emit(),
        _ => throw new ArgumentException(step),
    };

    static long InPieces(int size, Action<int> grow, int amount = Amount)
    {
        for (int piece = 0; piece < amount / size; piece++)
        {
            grow(size);
        }
        return amount / size * size;
    }

    void Keep(byte[] array)
    {
        Array.Fill(array, (byte)1);
        _kept.Add(array);
    }

    static long Collect()
    {
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        return 0;
    }

    static void Touch(nint block, int size)
    {
        for (int offset = 0; offset < size; offset += Page)
        {
            Marshal.WriteByte(block, offset, 1);
        }
    }

    static void Malloc(int size) => Touch(Marshal.AllocHGlobal(size), size);

    [DllImport("libc")]
    static extern int prctl(int option, nint value, nint unused3, nint unused4, nint unused5);

    [DllImport("libc")]
    static extern nint mmap(nint address, nint size, int protection, int flags, int file, nint at);

    static nint MapAnonymous(int size)
    {
        const int readAndWrite = 3;
        const int privateAndAnonymous = 0x22;
        return mmap(0, size, readAndWrite, privateAndAnonymous, -1, 0);
    }

    void MapFile(int size)
    {
        MemoryMappedViewAccessor view = MemoryMappedFile
            .CreateFromFile("grown.data", FileMode.Create, null, size).CreateViewAccessor();
        Touch(view.SafeMemoryMappedViewHandle.DangerousGetHandle(), size);
        _kept.Add(view);
    }

    // The thread stays, and so do its stack and its arena.
    static long OnThread(Func<long> work)
    {
        var result = new TaskCompletionSource<long>();
        Spawn("grower", () =>
        {
            result.SetResult(work());
            Thread.Sleep(Timeout.Infinite);
        }, 4 * Mebibyte);
        return result.Task.Result;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static long TouchStack(int size)
    {
        Span<byte> block = stackalloc byte[size];
        block.Fill(1);
        return block.Length;
    }

    // Returns the least that the code can take: loading a 64-bit constant needs ten bytes.
    static long Emit()
    {
        const int methods = 100;
        const int constants = 500;
        TypeBuilder type = AssemblyBuilder
            .DefineDynamicAssembly(new("Grown"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Grown").DefineType("Grown");
        FieldBuilder field = type.DefineField("Value", typeof(long), FieldAttributes.Static);
        for (int index = 0; index < methods; index++)
        {
            MethodBuilder method = type.DefineMethod(
                $"Method{index}", MethodAttributes.Public | MethodAttributes.Static);
            method.SetImplementationFlags(MethodImplAttributes.NoOptimization);
            ILGenerator code = method.GetILGenerator();
            for (int constant = 0; constant < constants; constant++)
            {
                code.Emit(OpCodes.Ldc_I8, long.MaxValue - constant);
                code.Emit(OpCodes.Stsfld, field);
            }
            code.Emit(OpCodes.Ret);
        }
        foreach (MethodInfo method in type.CreateType().GetMethods().Where(m => m.IsStatic))
        {
            method.CreateDelegate<Action>()();
        }
        return methods * constants * 10;
    }
}
