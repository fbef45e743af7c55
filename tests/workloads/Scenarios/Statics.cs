// Static fields of every kind, and a report of them by reflection and by .NET's own formatting.
// With the argument "churn", threads then allocate, compact the heap and unload assemblies.
using System.Collections;
using System.Collections.Concurrent;
using System.Globalization;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.Loader;
using Workloads.Exhibits;

namespace Workloads;

sealed class Statics : Scenario
{
    const BindingFlags Any = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static;
    readonly byte[] image = File.ReadAllBytes(typeof(Statics).Assembly.Location);
    readonly ConcurrentDictionary<int, int> seeds = new();
    readonly List<Type> kept = new();
    long unloads;

    [DllImport("libc")]
    static extern int gettid();

    public override void Start(string[] arguments)
    {
        kept.AddRange([LoadPlugIn(7), Emit(AssemblyBuilderAccess.Run),
            Emit(AssemblyBuilderAccess.RunAndCollect)]);
        Generic<string>.Set("text", 1);
        Generic<object>.Set(5L, 2);
        Generic<Point>.Set(new(3, 4), 3);
        Generic<List<int[,]>>.Inner<Shade>.Value = Shade.Dark;
        Work.Sink += (ulong)(Scalars.Int + Containers.List.Count + Shapes.Ring.Number);
        Work.Sink += (ulong)(Shapes.Data[1] + Secrets.Text.Length + Moving.Current.Number);
        kept.AddRange([typeof(Dormant), typeof(Untouched)]);
        try
        {
            Work.Sink += (ulong)Broken.Value;
        }
        catch (TypeInitializationException)
        {
        }
        using var started = new CountdownEvent(2);
        foreach (int seed in new[] { 100, 200 })
        {
            Spawn("holder", () =>
            {
                seeds[gettid()] = seed;
                PerThread.Set(seed);
                Generic<string>.Local = seed;
                Generic<string>.LocalObject = seed;
                kept[0].GetMethod(nameof(PlugIn.SetLocal))!.Invoke(null, [seed]);
                started.Signal();
                Thread.Sleep(Timeout.Infinite);
            });
        }
        started.Wait();
        if (arguments.Contains("churn"))
        {
            Churn();
        }
    }

    public override object Report() => new
    {
        collections = GC.CollectionCount(0),
        constructors = Witness.Constructors,
        reports = ++Witness.Reports,
        unloads,
        seeds,
        scalars = Fields(typeof(Scalars)),
        containers = Fields(typeof(Containers)),
    };

    static Dictionary<string, object?> Fields(Type type) => type.GetFields(Any)
        .ToDictionary(field => field.Name, field => Describe(field.GetValue(null)));

    static object? Describe(object? value) => value switch
    {
        DateTime or DateTimeOffset => ((IFormattable)value).ToString("O", null),
        Enum when char.IsDigit(value.ToString()![0]) => Convert.ToInt64(value),
        Enum or TimeSpan or Guid or decimal or double.NaN or float.NegativeInfinity =>
            Convert.ToString(value, CultureInfo.InvariantCulture),
        nint number => (long)number,
        IDictionary map => map.Keys.Cast<object>()
            .Select(key => new { key = Describe(key), value = Describe(map[key]) }).ToList(),
        IEnumerable items and not string => items.Cast<object>().Select(Describe).ToList(),
        _ => value,
    };

    Type LoadPlugIn(int seed)
    {
        var context = new AssemblyLoadContext("plug-in", isCollectible: true);
        Type type = context.LoadFromStream(new MemoryStream(image))
            .GetType("Workloads.Exhibits.PlugIn")!;
        type.GetMethod(nameof(PlugIn.Set))!.Invoke(null, [seed]);
        context.Unload();
        return type;
    }

    static Type Emit(AssemblyBuilderAccess access)
    {
        TypeBuilder builder = AssemblyBuilder.DefineDynamicAssembly(new($"{access}"), access)
            .DefineDynamicModule("Made").DefineType($"Workloads.Exhibits.Emitted{access}");
        builder.DefineField("Day", typeof(DayOfWeek), FieldAttributes.Static);
        builder.DefineField("Items", typeof(List<int>), FieldAttributes.Static);
        Type type = builder.CreateType();
        type.GetField("Day", Any)!.SetValue(null, DayOfWeek.Friday);
        type.GetField("Items", Any)!.SetValue(null, new List<int> { 9 });
        return type;
    }

    void Churn()
    {
        for (int index = 0; index < 4; index++)
        {
            Repeat("allocate", () =>
            {
                for (int count = 0; count < 100; count++)
                {
                    Moving.Current = Node.Chain(Random.Shared.Next(1_000_000), 8);
                }
                Thread.Sleep(1);
            });
        }
        Repeat("compact", () =>
        {
            GC.Collect(Random.Shared.Next(2), GCCollectionMode.Forced, true, compacting: true);
            Thread.Sleep(2);
        });
        Repeat("unload", () =>
        {
            LoadPlugIn(1000 + Random.Shared.Next(1000));
            unloads++;
            GC.Collect(2, GCCollectionMode.Forced, unloads % 2 == 0, compacting: true);
            Thread.Sleep(20);
        });
    }
}
