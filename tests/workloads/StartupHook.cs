// Burns CPU before Main when DOTNET_STARTUP_HOOKS names this assembly.
using Workloads;

static class StartupHook
{
    public static void Initialize() => Work.Sink += Work.SpinFor(milliseconds: 100);
}
