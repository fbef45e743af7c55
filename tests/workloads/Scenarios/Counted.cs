// Publishes a Meter and EventCounters whose values are known. With "faulty", one instrument throws
// and another has more series than a low limit allows.
using System.Diagnostics.Metrics;
using System.Diagnostics.Tracing;

namespace Workloads;

sealed class Counted : Scenario
{
    readonly Meter meter = new("Shop", "1.0", [new("site", "north")]);
    readonly EventSource source = new("Shop");
    readonly List<DiagnosticCounter> eventCounters = [];

    public override void Start(string[] arguments)
    {
        long polls = 0;
        meter.CreateObservableGauge("temperature", () => -21.5, "Cel");
        meter.CreateObservableCounter("polls", () => polls += 7);
        meter.CreateObservableUpDownCounter("stock", () => new Measurement<long>[]
        {
            new(1234567, new KeyValuePair<string, object?>("shelf", "top")),
            new(12, new KeyValuePair<string, object?>("shelf", "low")),
        });
        meter.CreateObservableGauge("=1+1", () =>
            new Measurement<int>(5, new KeyValuePair<string, object?>("@a", "\u001b[2J\"x\",\n")));
        Counter<int> orders = meter.CreateCounter<int>("orders", "{order}");
        UpDownCounter<int> queue = meter.CreateUpDownCounter<int>("queue");
        Histogram<double> latency = meter.CreateHistogram<double>("latency", "ms");

        double pollsOfSource = 0;
        var size = new EventCounter("size", source) { DisplayUnits = "B" };
        eventCounters.Add(size);
        eventCounters.Add(new PollingCounter("level", source, () => 42.25));
        eventCounters.Add(new EventCounter("unused", source));
        eventCounters.Add(new IncrementingPollingCounter("steps", source, () => pollsOfSource += 3));

        if (arguments.Contains("faulty"))
        {
            meter.CreateObservableGauge("broken", int () => throw new TimeoutException("no luck"));
            meter.CreateObservableGauge("many", () => Enumerable.Range(0, 50).Select(number =>
                new Measurement<int>(number, new KeyValuePair<string, object?>("n", number))));
        }
        Repeat("counted", () =>
        {
            orders.Add(5, new KeyValuePair<string, object?>("kind", "book"));
            queue.Add(-2);
            // Powers of two, which the runtime's buckets keep exactly.
            for (int index = 0; index < 100; index++)
            {
                latency.Record(index < 80 ? 4 : index < 97 ? 64 : 1024);
            }
            size.WriteMetric(10);
            size.WriteMetric(30);
            Thread.Sleep(10);
        });
    }
}
