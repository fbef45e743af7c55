// Writes numbered events while anyone listens, or, given a count, that many for each report.
using System.Diagnostics.Tracing;

namespace Workloads;

sealed class Ticks : Scenario
{
    [EventSource(Name = "Test-Ticks")]
    sealed class Source : EventSource
    {
        public static class Keywords
        {
            public const EventKeywords Detail = (EventKeywords)0x2;
        }

        public IDictionary<string, string?>? Arguments;

        [Event(1, Level = EventLevel.Informational)]
        public void Tick(long Number, string Text) => WriteEvent(1, Number, Text);

        [Event(2, Level = EventLevel.Verbose, Keywords = Keywords.Detail)]
        public void Detail(long Number) => WriteEvent(2, Number);

        protected override void OnEventCommand(EventCommandEventArgs command)
        {
            if (command.Command == EventCommand.Enable)
            {
                Arguments = command.Arguments;
            }
        }
    }

    readonly Source source = new();
    int burst;
    long sent;

    public override void Start(string[] arguments)
    {
        burst = arguments.Length > 0 ? int.Parse(arguments[0]) : 0;
        if (burst == 0)
        {
            Repeat("ticks", Step);
        }
    }

    public override object Report()
    {
        string filler = new('x', 200);
        for (int index = 0; index < burst && source.IsEnabled(); index++)
        {
            source.Tick(++sent, filler);
        }
        return new { sent, enabled = source.IsEnabled(), arguments = source.Arguments };
    }

    [MethodImpl(Work.Stable)]
    void Step()
    {
        if (source.IsEnabled())
        {
            source.Tick(++sent, "tick\u001b[31m");
            source.Detail(sent);
        }
        if (sent % 10 == 9)
        {
            GC.Collect();
        }
        Thread.Sleep(5);
    }
}
