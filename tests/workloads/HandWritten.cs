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
    ];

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
        tables.AddTypeDefinition(TypeAttributes.Public, Text("HandWritten"), Text(name),
                                 tables.AddTypeReference(runtime, Text("System"), Text("Object")),
                                 field, method);
        var bodies = new BlobBuilder();
        foreach ((string methodName, byte[] code) in Methods)
        {
            tables.AddMethodDefinition(MethodAttributes.Public | MethodAttributes.Static, 0,
                                       Text(methodName),
                                       tables.GetOrAddBlob(new byte[] { 0, 1, 8, 8 }), bodies.Count,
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
