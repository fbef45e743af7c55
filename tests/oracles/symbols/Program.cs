// What System.Reflection.Metadata finds in assemblies, in the words of probe.c; and, for `shapes`,
// the names that the methods in Shapes.cs expect.
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

if (args[0] == "shapes")
{
    Expect("Program.Main");
    new Action(() => Expect("Program.Main.lambda"))();
    await Shop.Api.VisitAll();
    return;
}

using var output = new StreamWriter(Console.OpenStandardOutput());
foreach (string path in args[1..])
{
    using var image = new PEReader(File.OpenRead(path));
    MetadataReader reader = image.GetMetadataReader();
    switch (args[0])
    {
        case "tables":
            output.WriteLine(reader.GetString(reader.GetAssemblyDefinition().Name));
            PrintTables(reader);
            break;
        case "methods":
            PrintMethods(reader);
            break;
        case "points":
            image.TryOpenAssociatedPortablePdb(
                path, name => File.Exists(name) ? File.OpenRead(name) : null, out var pdb, out _);
            PrintPoints(pdb!.GetMetadataReader());
            break;
        default:
            throw new ArgumentException(args[0]);
    }
}

void PrintTables(MetadataReader reader)
{
    foreach (TableIndex table in Enum.GetValues<TableIndex>())
    {
        if (reader.GetTableRowCount(table) is int count and > 0)
        {
            output.WriteLine($"{(int)table}\t{count}\t{reader.GetTableRowSize(table)}");
        }
    }
}

void PrintMethods(MetadataReader reader)
{
    string TypeName(TypeDefinitionHandle handle)
    {
        TypeDefinition type = reader.GetTypeDefinition(handle);
        TypeDefinitionHandle outer = type.GetDeclaringType();
        string before = outer.IsNil ? reader.GetString(type.Namespace) : TypeName(outer);
        return $"{before}/{reader.GetString(type.Name)}";
    }

    foreach (MethodDefinition method in reader.MethodDefinitions.Select(reader.GetMethodDefinition))
    {
        output.WriteLine($"{TypeName(method.GetDeclaringType())}\t{reader.GetString(method.Name)}");
    }
}

void PrintPoints(MetadataReader pdb)
{
    foreach (MethodDebugInformationHandle handle in pdb.MethodDebugInformation)
    {
        int token = MetadataTokens.GetToken(handle.ToDefinitionHandle());
        foreach (SequencePoint point in pdb.GetMethodDebugInformation(handle).GetSequencePoints())
        {
            string file = pdb.GetString(pdb.GetDocument(point.Document).Name);
            string place = point.IsHidden ? "hidden" : $"{file}:{point.StartLine}";
            output.WriteLine($"{token}\t{point.Offset}\t{place}");
        }
    }
}
