// A request with three awaits: a delay, a call to the service at `--downstream`, and a semaphore.
namespace Service;

sealed class Reports : Feature
{
    readonly SemaphoreSlim printer = new(2);

    public override void Register(WebApplicationBuilder builder) =>
        builder.Services.AddHttpClient("rates", client =>
                client.BaseAddress = new(builder.Configuration["downstream"]!))
            .ConfigurePrimaryHttpMessageHandler(() => new SocketsHttpHandler { UseProxy = false });

    public override void Map(WebApplication app)
    {
        app.MapGet("/report/{id}", BuildAsync);
        app.MapGet("/rates/{milliseconds}", RatesAsync);
    }

    async Task<ulong> BuildAsync(int id, IHttpClientFactory clients)
    {
        using (Ledger.Await("delay"))
            await Task.Delay(5);
        ulong rate = await FetchRateAsync(clients.CreateClient("rates"));
        using (Ledger.Await("semaphore"))
            await printer.WaitAsync();
        try
        {
            using (Ledger.Await("printing"))
                await Task.Delay(5);
            return rate;
        }
        finally
        {
            printer.Release();
        }
    }

    static async ValueTask<ulong> FetchRateAsync(HttpClient client)
    {
        string rate;
        using (var timer = Ledger.Await("http"))
            rate = await timer.From(client.GetStringAsync("/rates/20"));
        return ulong.Parse(rate) + BurnReport();
    }

    static async Task<int> RatesAsync(int milliseconds)
    {
        using (Ledger.Await("delay"))
            await Task.Delay(milliseconds);
        return milliseconds;
    }

    [MethodImpl(Marks.Stable)]
    static ulong BurnReport() => Ledger.Burn(3000);
}
