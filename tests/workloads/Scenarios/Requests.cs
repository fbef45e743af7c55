// A stand-in for a busy service, to be traced at length: many threads serve requests through varied
// call chains, and log, allocate, throw and wait as they go.
using System.Runtime.CompilerServices;
using System.Text.Json;

namespace Workloads;

sealed class Requests : Scenario
{
    const int Threads = 64;
    const int Routes = 2000;

    static readonly Action<int, int>[] Layers = [Route, Authorize, Query, Render];

    public override void Start(string[] arguments)
    {
        for (int index = 0; index < Threads; index++)
        {
            var random = new Random(index);
            Repeat($"server {index}", () => Serve(random.Next(1 + random.Next(Routes))));
        }
    }

    static void Serve(int route)
    {
        PlainEvents.Log.RequestStart($"/orders/{route}", route);
        int status = 200;
        try
        {
            Descend(route, 8 + route % 16);
        }
        catch (KeyNotFoundException)
        {
            status = 404;
        }
        PlainEvents.Log.RequestStop(status, route * 100L);
    }

    // The route's digits choose the chain, so each route has stacks of its own.
    [MethodImpl(Work.Stable)]
    static void Descend(int route, int depth)
    {
        if (depth > 0)
        {
            Layers[(route >> (depth % 6 * 2)) & 3](route, depth - 1);
        }
        else if (route % 50 == 49)
        {
            throw new KeyNotFoundException($"no order {route}");
        }
        else
        {
            JsonSerializer.SerializeToUtf8Bytes(Enumerable.Range(0, route % 50).ToList());
            PlainEvents.Log.Text($"order {route} is ready for dispatch");
            Thread.Sleep(2 + route % 8);
        }
        GC.KeepAlive(Layers);
    }

    [MethodImpl(Work.Stable)]
    static void Route(int route, int depth) => Layer<byte>(route, depth);

    [MethodImpl(Work.Stable)]
    static void Authorize(int route, int depth) => Layer<short>(route, depth);

    [MethodImpl(Work.Stable)]
    static void Query(int route, int depth) => Layer<long>(route, depth);

    [MethodImpl(Work.Stable)]
    static void Render(int route, int depth) => Layer<string>(route, depth);

    [MethodImpl(Work.Stable)]
    static void Layer<T>(int route, int depth)
    {
        var scratch = new T[16];
        Descend(route, depth);
        GC.KeepAlive(scratch);
    }
}
