// Runs the scenario that the first argument names, and answers the test that drives it.
using System.Reflection;
using System.Text.Json;

namespace Workloads;

/// <summary>A program to be profiled. Each class that derives from this is found by name.</summary>
abstract class Scenario
{
    /// <summary>Starts the work on threads of its own, and returns.</summary>
    public abstract void Start(string[] arguments);

    /// <summary>What the scenario has measured about itself so far; it is sent as JSON.</summary>
    public virtual object Report() => new { };

    protected static void Spawn(string name, Action body, int stackSize = 0) =>
        new Thread(body.Invoke, stackSize) { Name = name, IsBackground = true }.Start();

    protected static void Repeat(string name, Action step, int stackSize = 0) =>
        Spawn(name, () => Forever(step), stackSize);

    static void Forever(Action step)
    {
        while (true)
        {
            step();
        }
    }
}

static class Program
{
    // Prints "ready", then one report for each line of input. The end of input ends the program,
    // so it cannot outlive its test.
    static int Main(string[] arguments)
    {
        Type[] scenarios = Assembly.GetExecutingAssembly().GetTypes()
            .Where(type => type.IsSubclassOf(typeof(Scenario))).ToArray();
        Type? chosen = scenarios.FirstOrDefault(type => type.Name == arguments.FirstOrDefault());
        if (chosen == null)
        {
            string names = string.Join("|", scenarios.Select(type => type.Name));
            Console.Error.WriteLine($"usage: Workloads {names} [ARGUMENT...]");
            return 2;
        }
        var scenario = (Scenario)Activator.CreateInstance(chosen)!;
        scenario.Start(arguments[1..]);
        Console.WriteLine("ready");
        while (Console.ReadLine() != null)
        {
            Console.WriteLine(JsonSerializer.Serialize(scenario.Report()));
        }
        return 0;
    }
}
