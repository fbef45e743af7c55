// An assembly with the IL that C# does not produce: `tail.` and `jmp`.
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.Loader;

namespace Workloads;

static class HandWritten
{
    // Each is `static int (int n)`. The first three are `n == 0 ? result : next(n - 1)`.
    static readonly (string Name, byte[] Code)[] Methods =
    [
        ("Even", CountDown(result: 1, next: 2)),
        ("Odd", CountDown(result: 0, next: 1)),
        ("Down", CountDown(result: 7, next: 3)),
        ("Jump", [(byte)ILOpCode.Jmp, 3, 0, 0, 6]),
        // The others end in one kind of tail call each. Build() makes the rows in this order.
        ("Virtual", [(byte)ILOpCode.Ldarg_0, (byte)ILOpCode.Box, 2, 0, 0, 1,
                     .. Tail(ILOpCode.Callvirt, 1, TableIndex.MemberRef)]),
        ("OfGenericType", [(byte)ILOpCode.Call, 2, 0, 0, 0x0a, (byte)ILOpCode.Ldarg_0,
                           (byte)ILOpCode.Ldc_i4_5,
                           .. Tail(ILOpCode.Callvirt, 3, TableIndex.MemberRef)]),
        ("Indirect", [(byte)ILOpCode.Ldarg_0, 0xfe, 0x06, 5, 0, 0, 6,
                      .. Tail(ILOpCode.Calli, 1, TableIndex.StandAloneSig)]),
        ("Divide", [(byte)ILOpCode.Ldc_i4_8, (byte)ILOpCode.Ldarg_0, (byte)ILOpCode.Div,
                    .. Tail(ILOpCode.Call, 5, TableIndex.MethodDef)]),
    ];

    static byte[] Tail(ILOpCode call, byte row, TableIndex table) =>
        [0xfe, 0x14, (byte)call, row, 0, 0, (byte)table, (byte)ILOpCode.Ret];

    // One way to the `ret` is a branch, and the other a tail call.
    static byte[] CountDown(byte result, byte next) =>
    [
        (byte)ILOpCode.Ldarg_0, (byte)ILOpCode.Brtrue_s, 4,
        (byte)ILOpCode.Ldc_i4_s, result, (byte)ILOpCode.Br_s, 10,
        (byte)ILOpCode.Ldarg_0, (byte)ILOpCode.Ldc_i4_1, (byte)ILOpCode.Sub,
        0xfe, 0x14, (byte)ILOpCode.Call, next, 0, 0, 6,
        (byte)ILOpCode.Ret,
    ];

    /// <summary>Loads it, with its methods in the type HandWritten.NAME.</summary>
    public static Func<int, int>[] Load(string name, bool collectible)
    {
        using var image = new MemoryStream(Build(name));
        Type type = new AssemblyLoadContext(name, collectible).LoadFromStream(image)
            .GetType($"HandWritten.{name}")!;
        return Array.ConvertAll(Methods,
                                row => type.GetMethod(row.Name)!.CreateDelegate<Func<int, int>>());
    }

    static byte[] Build(string name)
    {
        var tables = new MetadataBuilder();
        StringHandle Text(string text) => tables.GetOrAddString(text);
        tables.AddModule(0, Text(name), tables.GetOrAddGuid(Guid.NewGuid()), default, default);
        tables.AddAssembly(Text(name), new Version(1, 0), default, default, 0, 0);
        var runtime = tables.AddAssemblyReference(Text("System.Runtime"), new Version(8, 0),
                                                  default, default, 0, default);
        var field = MetadataTokens.FieldDefinitionHandle(1);
        var method = MetadataTokens.MethodDefinitionHandle(1);
        tables.AddTypeDefinition(0, default, Text("<Module>"), default, field, method);
        var root = tables.AddTypeReference(runtime, Text("System"), Text("Object"));
        tables.AddTypeDefinition(TypeAttributes.Public, Text("HandWritten"), Text(name), root,
                                 field, method);
        BlobHandle Blob(params byte[] bytes) => tables.GetOrAddBlob(bytes);
        tables.AddTypeReference(runtime, Text("System"), Text("Int32"));
        var collections = tables.AddAssemblyReference(Text("System.Collections"), new Version(8, 0),
                                                      default, default, 0, default);
        tables.AddTypeReference(collections, Text("System.Collections.Generic"),
                                Text("Comparer`1"));
        var comparer = tables.AddTypeSpecification(Blob(0x15, 0x12, 3 << 2 | 1, 1, 8));
        tables.AddMemberReference(root, Text("GetHashCode"), Blob(0x20, 0, 8));
        tables.AddMemberReference(comparer, Text("get_Default"),
                                  Blob(0, 0, 0x15, 0x12, 3 << 2 | 1, 1, 0x13, 0));
        tables.AddMemberReference(comparer, Text("Compare"), Blob(0x20, 2, 8, 0x13, 0, 0x13, 0));
        tables.AddStandaloneSignature(Blob(0, 1, 8, 8));
        var bodies = new BlobBuilder();
        foreach ((string methodName, byte[] code) in Methods)
        {
            tables.AddMethodDefinition(MethodAttributes.Public | MethodAttributes.Static, 0,
                                       Text(methodName), Blob(0, 1, 8, 8), bodies.Count,
                                       MetadataTokens.ParameterHandle(1));
            bodies.WriteByte((byte)(code.Length << 2 | 2));
            bodies.WriteBytes(code);
        }
        var image = new BlobBuilder();
        new ManagedPEBuilder(PEHeaderBuilder.CreateLibraryHeader(), new MetadataRootBuilder(tables),
                             bodies).Serialize(image);
        return image.ToArray();
    }
}
