// Reserves stock under one lock, and finds out the costly way that a product has run out.
namespace Shop;

static class Stock
{
    static readonly Dictionary<string, int> Reserved = new();

    public static string TryReserve()
    {
        try
        {
            Reserve(Catalog.RandomBasket()[0]);
            return "reserved";
        }
        catch (InvalidOperationException)
        {
            return "out of stock";
        }
    }

    static void Reserve(Product product)
    {
        lock (Reserved)
        {
            int count = Reserved[product.Sku] = Reserved.GetValueOrDefault(product.Sku) + 1;
            if (count % 50 == 0)
            {
                Thread.Sleep(1); // asking the warehouse
            }
            if (count % 10 == 0)
            {
                throw new InvalidOperationException($"no more {product.Name}");
            }
        }
    }
}
