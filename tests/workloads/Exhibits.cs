// The types whose static fields the Statics scenario shows.
using System.Collections;
using System.Collections.Concurrent;
using System.Collections.Frozen;
using System.Collections.Immutable;
using System.Text;

namespace Workloads.Exhibits;

public enum Shade : sbyte { Light = -1, Dark = 1, Darker = 2 }

[Flags]
public enum Rights : ulong { None = 0, Read = 1, Write = 2, Edit = 3, Own = 1UL << 63 }

public record struct Point(int X, int Y);

public class Numbered(int number)
{
    public readonly int Number = number;
}

public sealed class Node(int number, Node? next) : Numbered(number)
{
    public Node? Next = next;

    public static Node Chain(int first, int length) =>
        new(first, length > 1 ? Chain(first + 1, length - 1) : null);
}

[InlineArray(3)]
public struct Triple<T>
{
    T first;

    public static Triple<T> Of(params T[] items)
    {
        Triple<T> triple = default;
        items.CopyTo((Span<T>)triple);
        return triple;
    }
}

public static class Scalars
{
    public static bool Bool = true;
    public static char Char = 'é';
    public static sbyte SByte = -8;
    public static byte Byte = 200;
    public static short Short = -300;
    public static int Int = -70_000;
    public static uint UInt = uint.MaxValue;
    public static long Long = long.MinValue;
    public static ulong ULong = ulong.MaxValue;
    public static nint Native = -5;
    public static float Float = 0.1f, Bottom = float.NegativeInfinity;
    public static double Double = 1.0 / 3, Round = 1500, NotANumber = double.NaN;
    public static decimal Price = -1234.5600m, Tiny = 0.0000001m, Huge = decimal.MaxValue;
    public static DateTime Utc = new(2024, 2, 29, 23, 59, 58, 1, 7, DateTimeKind.Utc);
    public static DateTime Earliest = DateTime.MinValue, Latest = DateTime.MaxValue;
    public static DateTimeOffset Zoned = new(2020, 1, 1, 1, 2, 3, TimeSpan.FromMinutes(-210));
    public static TimeSpan Span = new(1, 2, 3, 4, 5), Least = TimeSpan.MinValue, Zero = default;
    public static Guid Id = Guid.NewGuid();
    public static Shade Named = Shade.Light, Unnamed = (Shade)3;
    public static Rights Several = Rights.Edit | Rights.Own, Stray = (Rights)9;
    public static FileShare Foreign = FileShare.Read | FileShare.Delete;
    public static int? Some = 4, Nothing = null;
    public static DayOfWeek? SomeDay = DayOfWeek.Monday;
    public static TimeSpan? SomeSpan = TimeSpan.FromSeconds(90);
    public static object? Boxed = 2.5m, BoxedEnum = Shade.Dark, Null = null;
    public static string Text = "naïve \"😀\"\n";
}

public static class Containers
{
    public static int[] Array = [.. Enumerable.Range(0, 30)];
    public static Guid[,] Grid = { { Guid.NewGuid(), default }, { default, Guid.NewGuid() } };
    public static List<string?> List = ["a", null, "c"];
    public static ArrayList Untyped = [1, "two", 3.5];
    public static Stack<Shade> Stack = new([Shade.Light, Shade.Dark]);
    public static Queue<long> Queue = new([1, 2, 3, 4]);
    public static LinkedList<int> Linked = new([5, 6, 7]);
    public static HashSet<int> Set = [1, 2, 3];
    public static Dictionary<string, TimeSpan?> Map = new()
    {
        ["gone"] = default, ["hour"] = TimeSpan.FromHours(1), ["never"] = null,
    };
    public static Dictionary<int, int> Empty = new();
    public static ConcurrentDictionary<int, string> Shared =
        new(Enumerable.Range(0, 50).ToDictionary(key => key * 7, key => $"{key}"));
    public static ConcurrentQueue<int> Pending = new();
    public static ImmutableArray<int> Fixed = [8, 9];
    public static SortedSet<int> Sorted = [3, 1, 2];
    public static SortedDictionary<int, int> SortedMap = new() { [1] = 2 };
    public static SortedList<int, int> SortedList = new() { [1] = 2, [3] = 4 };
    public static Hashtable Table = new() { [1] = 2 };
    public static ImmutableList<int> Immutable = [1, 2, 3, 4];
    public static ImmutableHashSet<int> ImmutableSet = [1, 2];
    public static ImmutableDictionary<int, int> ImmutableMap = SortedList.ToImmutableDictionary();
    public static FrozenDictionary<int, string> FrozenMap = Shared.ToFrozenDictionary();
    public static FrozenSet<string> FrozenSet = Shared.Values.ToFrozenSet();

    static Containers()
    {
        Map.Remove("gone");
        Set.Remove(2);
        Queue.Enqueue(Queue.Dequeue());
        for (int item = 0; item < 80; item++)
        {
            Pending.Enqueue(item);
        }
        Pending.TryDequeue(out _);
    }
}

public static class Shapes
{
    public static Node Ring = Node.Chain(1, 2);
    public static KeyValuePair<string, (Point, Shade)> Pair = new("key", (new(1, 2), Shade.Dark));
    public static Triple<int> Inline = Triple<int>.Of(1, 2, 3);

    static Shapes() => Ring.Next!.Next = Ring;

    public static int Property { get; } = 12;

    // The compiler stores this in the image, as an RVA static.
    public static ReadOnlySpan<byte> Data => [11, 22, 33, 44, 55, 66, 77];
}

public static class Secrets
{
    public static string Text = "hunter2";
    public static char[] Chars = Text.ToCharArray();
    public static byte[] Bytes = Encoding.UTF8.GetBytes(Text);
    public static List<char> List = [.. Text];
    public static StringBuilder Builder = new StringBuilder(2).Append(Text).Append(Text);
    public static Triple<char> Inline = Triple<char>.Of('h', 'u', 'n');
    public static Dictionary<string, ReadOnlyMemory<byte>> Map = new() { [Text] = Bytes };
    public static string Long = new('h', 5000);
}

public static class Generic<T>
{
    public static T? Value;
    public static int Number;
    [ThreadStatic] public static int Local;
    [ThreadStatic] public static object? LocalObject;

    public static void Set(T value, int number) => (Value, Number) = (value, number);

    public static class Inner<TInner>
    {
        public static TInner? Value;
    }
}

public static class PerThread
{
    [ThreadStatic] public static int Number;
    [ThreadStatic] public static Node? Node;
    [ThreadStatic] public static Point Point;
    [ThreadStatic] public static long Unused;

    public static void Set(int seed) =>
        (Number, Node, Point) = (seed, new(seed, null), new(seed, 1));
}

public static class PlugIn
{
    public static int Number;
    public static Node? Chain;
    public static Point Point;
    [ThreadStatic] public static int Local;
    [ThreadStatic] public static object? LocalObject;

    public static void Set(int seed) =>
        (Number, Chain, Point) = (seed, Node.Chain(seed, 8), new(seed, 1));

    public static void SetLocal(int seed) => (Local, LocalObject) = (seed, seed);
}

public static class Moving
{
    public static Node Current = Node.Chain(0, 8);
}

public static class Witness
{
    public static int Constructors, Reports;
}

public static class Dormant
{
    public static int Value;

    static Dormant() => Value = ++Witness.Constructors;
}

public static class Untouched
{
    public static int Value;
    public static Point Point;
}

public static class Broken
{
    public static int Value;

    static Broken() => throw new InvalidOperationException();
}

public static class NeverUsed<T>
{
    public static List<T>? Items;
}
