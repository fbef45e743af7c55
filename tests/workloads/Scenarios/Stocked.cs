// Holds a shop's data, in about as many objects as its argument says, and measures its own stalls.
// A second argument adds that many sleeping threads.
using System.Collections.Concurrent;
using System.Diagnostics;

namespace Workloads;

sealed class Stocked : Scenario
{
    const int ObjectsPerCustomer = 24;

    static readonly Dictionary<string, Customer> Customers = new();
    static readonly ConcurrentDictionary<int, Product> Products = new();
    static readonly SortedDictionary<int, Order> OpenOrders = new();
    static readonly LinkedList<Order> RecentOrders = new();

    long longestStall;

    public override void Start(string[] arguments)
    {
        int customers = int.Parse(arguments[0]) / ObjectsPerCustomer;
        var random = new Random(1);
        for (int id = 0; id <= customers / 3; id++)
        {
            Products[id] = new Product($"product {id}");
        }
        for (int id = 0; id < customers; id++)
        {
            var customer = new Customer($"customer {id}", new byte[random.Next(8, 64)], new());
            Customers.Add(customer.Name, customer);
            for (int count = 0; count < 3; count++)
            {
                var order = new Order(customer, new Line[3]);
                for (int line = 0; line < order.Lines.Length; line++)
                {
                    order.Lines[line] = new Line(order, Products[random.Next(customers / 3 + 1)]);
                }
                customer.Orders.Add(order);
            }
            OpenOrders.Add(id, customer.Orders[0]);
            RecentOrders.AddLast(customer.Orders[1]);
            RecentOrders.AddLast(customer.Orders[2]);
        }
        GC.Collect();
        Busy.StartSleepers(arguments.Length > 1 ? int.Parse(arguments[1]) : 0);
        Spawn("watch", Watch);
    }

    // The longest stall is that since the last question.
    public override object Report() => new
    {
        stall_ns = Interlocked.Exchange(ref longestStall, 0) * 1e9 / Stopwatch.Frequency,
        customers = Customers.Count,
        collections = GC.CollectionCount(2),
    };

    void Watch()
    {
        for (long before = Stopwatch.GetTimestamp(); ;)
        {
            Thread.Sleep(1);
            long now = Stopwatch.GetTimestamp();
            longestStall = Math.Max(Volatile.Read(ref longestStall), now - before);
            before = now;
        }
    }

    sealed record Product(string Name);

    sealed record Customer(string Name, byte[] Token, List<Order> Orders);

    sealed record Order(Customer Customer, Line[] Lines);

    sealed record Line(Order Order, Product Product);
}
