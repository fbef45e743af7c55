// A long list, a long array and a wide forest: 30 objects for each unit that its argument gives.
// With a second argument it rewrites them all the time.
namespace Workloads;

sealed class Huge : Scenario
{
    static Node? List;
    static Item[]? Array;
    static Leaf[][] Forest = null!;
    static long rounds;

    public override void Start(string[] arguments)
    {
        // On a thread that ends, so that no stack points into the middle of them.
        var maker = new Thread(() => Make(int.Parse(arguments[0])));
        maker.Start();
        maker.Join();
        if (arguments.Length > 1)
        {
            Repeat("writer", Rewrite);
        }
    }

    public override object Report() => new { rounds };

    static void Make(int units)
    {
        for (int count = 0; count < 5 * units; count++)
        {
            List = new Node { Next = List };
        }
        Array = new Item[10 * units];
        for (int index = 0; index < Array.Length; index++)
        {
            Array[index] = new Item();
        }
        Forest = new Leaf[units][];
        for (int index = 0; index < units; index++)
        {
            Forest[index] = new Leaf[14];
            for (int leaf = 0; leaf < 14; leaf++)
            {
                Forest[index][leaf] = new Leaf();
            }
        }
    }

    static void Rewrite()
    {
        foreach (Leaf[] tree in Forest)
        {
            tree[0].Value++;
        }
        rounds++;
    }

    sealed class Node
    {
        public Node? Next;
    }

    sealed class Item;

    sealed class Leaf
    {
        public long Value;
    }
}
