// The planted hot spot: a pattern that is parsed again on every call, and that backtracks.
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

namespace Shop;

static class SkuValidator
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static bool IsValid(string sku)
    {
        var discontinued = new Regex(@"^(\w+-?)+-OLD$");
        return !discontinued.IsMatch(sku);
    }
}
