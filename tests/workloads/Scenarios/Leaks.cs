// Leaks in several ways at each question, and answers with how many objects it has leaked.
namespace Workloads;

sealed class Leaks : Scenario
{
    static readonly Dictionary<int, Quote> Quotes = new();
    static readonly ConditionalWeakTable<object, Attachment> Attachments = new();
    static readonly List<object> AttachmentKeys = new();
    static Link? Chain;

    [ThreadStatic]
    static List<Scratch>? Scratches;

    static event Action? Changed;

    readonly Dictionary<string, int> counts = new();
    int scale;

    public override void Start(string[] arguments)
    {
        scale = int.Parse(arguments[0]);
        Scratches = new();
    }

    public override object Report()
    {
        Leak<Quote>(6, quote => Quotes.Add(Quotes.Count, quote));
        Leak<Subscriber>(5, subscriber => Changed += subscriber.Notice);
        Leak<Ticker>(4, ticker => ticker.Start());
        Leak<Scratch>(3, Scratches!.Add);
        Leak<Pooled>(2, Pool<Pooled>.Items.Add);
        Leak<Attachment>(1, Attach);
        Leak<Link>(7, link => (link.Next, Chain) = (Chain, link));
        Changed?.Invoke();
        return counts;
    }

    static void Attach(Attachment attachment)
    {
        AttachmentKeys.Add(new object());
        Attachments.Add(AttachmentKeys[^1], attachment);
    }

    void Leak<T>(int share, Action<T> keep) where T : new()
    {
        for (int count = 0; count < share * scale; count++)
        {
            keep(new T());
        }
        counts[typeof(T).Name] = counts.GetValueOrDefault(typeof(T).Name) + share * scale;
    }

    static class Pool<T>
    {
        public static readonly List<T> Items = new();
    }

    // With their headers, an instance has 24 bytes and its array 1,024.
    abstract class Heavy
    {
        public readonly byte[] Payload = new byte[1000];
    }

    sealed class Quote : Heavy;

    sealed class Scratch : Heavy;

    sealed class Pooled : Heavy;

    sealed class Attachment : Heavy;

    sealed class Link : Heavy
    {
        public Link? Next;
    }

    sealed class Subscriber : Heavy
    {
        public void Notice() => Payload[0]++;
    }

    sealed class Ticker : Heavy
    {
        Timer? timer;

        public void Start() => timer = new Timer(_ => timer?.Dispose(), null, 86_400_000, -1);
    }
}
