// Prices a basket.
namespace Shop;

record Quote(Product[] Items, decimal Total);

static class Checkout
{
    public static async Task<Quote> QuoteAsync()
    {
        Product[] basket = await LoadBasketAsync();
        Product[] valid = Array.FindAll(basket, product => SkuValidator.IsValid(product.Sku));
        return new Quote(valid, valid.Sum(product => product.Price));
    }

    static async Task<Product[]> LoadBasketAsync()
    {
        await Task.Yield();
        return Catalog.RandomBasket();
    }
}
