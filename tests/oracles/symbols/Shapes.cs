// One of each thing that the compiler renames. Every body says how its frame should read.
using System.Collections;
using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Shop;

static class Witness
{
    // Each caller runs once, so it is never optimised and keeps its frame.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Expect(string name, object? captured = null)
    {
        var method = new StackFrame(1).GetMethod()!;
        Console.WriteLine($"{method.MetadataToken}\t{method.DeclaringType}\t{method.Name}\t{name}");
        GC.KeepAlive(captured);
    }
}

class Cart : IEnumerable<KeyValuePair<int, string[]>>, IDisposable
{
    static Cart() => Expect("Shop.Cart.cctor");

    public Cart()
    {
        Expect("Shop.Cart.ctor");
        new Func<Task>(async () =>
        {
            Expect("Shop.Cart.ctor.lambda", this);
            await Task.CompletedTask;
        })().Wait();
    }

    public int Size
    {
        set => Expect("Shop.Cart.set_Size");
    }

    void IDisposable.Dispose() => Expect("Shop.Cart.IDisposable.Dispose");

    IEnumerator<KeyValuePair<int, string[]>>
        IEnumerable<KeyValuePair<int, string[]>>.GetEnumerator()
    {
        Expect("Shop.Cart.IEnumerable<System.Collections.Generic.KeyValuePair" +
               "<System.Int32, System.String[]>>.GetEnumerator");
        yield break;
    }

    IEnumerator IEnumerable.GetEnumerator() => throw new NotSupportedException();
}

class Cache<TKey>
{
    public class Entry<TValue, TTag>
    {
        public static void Touch() => Expect("Shop.Cache<TKey>.Entry<TValue, TTag>.Touch");
    }

    public static async Task GetAsync<TValue>(TValue value)
    {
        Expect("Shop.Cache<TKey>.GetAsync<TValue>");
        new Action(() => Expect("Shop.Cache<TKey>.GetAsync<TValue>.lambda", value))();
        await new Func<Task>(async () =>
        {
            Expect("Shop.Cache<TKey>.GetAsync<TValue>.lambda");
            await Task.Yield();
        })();
    }

    public void Find<TValue>()
    {
        Expect("Shop.Cache<TKey>.Find<TValue>");
        new Action(() => Expect("Shop.Cache<TKey>.Find<TValue>.lambda", this))();
    }
}

file static class Hidden
{
    public static void Run() => Expect("Shop.Hidden.Run");
}

static class Api
{
    public static async Task VisitAll()
    {
        using (var cart = new Cart { Size = 1 })
        {
            _ = cart.Count();
        }
        Cache<int>.Entry<string, int>.Touch();
        await Cache<string>.GetAsync(1);
        new Cache<string>().Find<int>();
        Hidden.Run();
        _ = Items().Count();
        await Stream().GetAsyncEnumerator().MoveNextAsync();
        await Load(new { Id = 1, Name = "" });
        Wander();
    }

    static IEnumerable<int> Items()
    {
        try
        {
            Expect("Shop.Api.Items");
            yield return 1;
        }
        finally
        {
            Expect("Shop.Api.Items.StateMachine.finally");
        }
    }

    static async IAsyncEnumerable<int> Stream()
    {
        Expect("Shop.Api.Stream");
        await Task.Yield();
        yield return 1;
    }

    static Task Load(object request)
    {
        static void Parse() => Expect("Shop.Api.Load.Parse");
        async Task SaveAsync()
        {
            Expect("Shop.Api.Load.SaveAsync", request);
            await Task.Yield();
        }

        Parse();
        new Action(() => Expect("Shop.Api.Load.lambda"))();
        new Action(() => Expect("Shop.Api.Load.lambda", request))();
        return SaveAsync();
    }

    // Its sequence points change document, and jump by numbers of every encoded length.
    static void Wander()
    {
#line hidden
        GC.KeepAlive(0);
#line 100000 "C:\Pages\Cart.razor"
        GC.KeepAlive(1);
#line 3 "C:\Pages\Cart.razor"
        GC.KeepAlive(2);
#line hidden
        GC.KeepAlive(3);
#line 500 "/pages/Café.razor"
        GC.KeepAlive(4);
#line default
    }
}
