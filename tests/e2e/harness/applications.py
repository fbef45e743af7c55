"""Two real programs to profile: the C# compiler, and Kestrel under HTTPS load."""
import functools
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .lab import Lab, staged, staged_project
from .process import Process
from .tools import BUILD, DOTNET, TOOLS, TOP, Runtime, build_project, peer_folder

CLASS_TEMPLATE = """
public sealed class Ledger{n}<T> where T : IComparable<T> {{
    readonly Dictionary<string, List<T>> rows = new();
    public IEnumerable<string> Top(int count) => rows.Where(row => row.Value.Count > {n})
        .OrderBy(row => row.Value.Max()).Select(row => $"{{row.Key}}:{n}").Take(count);
    public async Task<int> SumAsync(Func<T, Task<int>> weigh) {{
        int sum = {n};
        foreach (T item in rows.Values.SelectMany(list => list)) {{
            try {{ sum += await weigh(item) switch {{ < 0 => 0, > 9 => 9, var other => other }}; }}
            catch (InvalidOperationException) when (sum > 1) {{ sum--; }}
        }}
        return sum;
    }}
}}
"""


def compiler(runtime: Runtime) -> Path:
    # The SDK's own is ReadyToRun, and needs .NET 10. An older one from NuGet runs on the others.
    if runtime.major >= 10:
        return staged(max(TOOLS.glob("sdk-in-use/sdk/10.*/Roslyn/bincore"))) / "csc.dll"
    return peer_folder("Microsoft.Net.Compilers.Toolset") / "csc.dll"


def compiler_command(lab: Lab, runtime: Runtime, classes: int) -> list[str]:
    """Writes a large source file, and returns the command that compiles it to Large.dll."""
    namespaces = ("System", "System.Collections.Generic", "System.Linq", "System.Threading.Tasks")
    source = lab.folder / "Large.cs"
    source.write_text("".join(f"using {name};\n" for name in namespaces)
                      + "".join(CLASS_TEMPLATE.format(n=n) for n in range(classes)))
    references = [f"-r:{runtime.folder}/System.{name}.dll"
                  for name in ("Private.CoreLib", "Runtime", "Collections", "Linq")]
    return runtime.command(compiler(runtime), "-nologo", "-noconfig", "-optimize",
                           "-target:library", *references, source)


def small_assembly(lab: Lab, runtime: Runtime, name: str, text: str, *flags: str) -> Path:
    source, output = lab.folder / f"{name}.cs", lab.folder / f"{name}.dll"
    source.write_text(text)
    references = [f"-r:{path}" for path in runtime.folder.glob("System.*.dll")]
    subprocess.run(Runtime(10).command(compiler(Runtime(10)), "-nologo", "-noconfig", *flags,
                                       f"-out:{output}", *references, source), check=True)
    return output


def small_program_command(lab: Lab, runtime: Runtime, text: str, *flags: str) -> list[str]:
    """Compiles a program that is to do nothing but what its text says."""
    output = small_assembly(lab, runtime, "Small", text, *flags)
    output.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": {
        "framework": {"name": "Microsoft.NETCore.App", "version": runtime.version}}}))
    return runtime.command(output)


@functools.cache
def _recompiled_workloads(name: str, major: int, *flags: str) -> Path:
    usual = build_project("tests/workloads")
    output = BUILD / "dotnet" / f"{name}-{os.environ.get('PYTEST_XDIST_WORKER', 'alone')}"
    shutil.copytree(usual.parent, output, dirs_exist_ok=True)
    usings = (BUILD / "dotnet/.artifacts/workloads").rglob("*.GlobalUsings.g.cs")
    references = [f"-r:{path}" for path in Runtime(major).folder.glob("*.dll")]
    subprocess.run(Runtime(10).command(
        compiler(Runtime(10)), "-nologo", "-noconfig", "-unsafe", "-nullable:enable", "-warn:0",
        "-debug:portable", *flags, f"-out:{output / usual.name}", *references, next(usings),
        *(TOP / "tests/workloads").rglob("*.cs")), check=True)
    return staged(output) / usual.name


def runtime_async_command(scenario: str, *arguments: object) -> list[str]:
    """A workload with every async method left to .NET 11 to suspend and resume."""
    # No SDK for .NET 11 is needed: the compiler of 10's has the feature.
    workloads = _recompiled_workloads("runtime-async", 11, "-optimize",
                                      "-features:runtime-async=on")
    return Runtime(11).command(workloads, scenario, *arguments)


def debug_build_command(runtime: Runtime, scenario: str, *arguments: object) -> list[str]:
    return runtime.command(_recompiled_workloads("debug", 8), scenario, *arguments)


def web_command(lab: Lab, runtime: Runtime, assembly: object, *arguments: object) -> list[object]:
    """Runs a program of ASP.NET Core, for which --fx-version would choose one framework of two."""
    settings = lab.folder / "web.runtimeconfig.json"
    settings.write_text(json.dumps({"runtimeOptions": {
        "framework": {"name": "Microsoft.AspNetCore.App", "version": runtime.version}}}))
    return [DOTNET, "exec", "--runtimeconfig", settings, assembly, *arguments]


def start_shop(lab: Lab, runtime: Runtime, *arguments: str,
               **options: Any) -> tuple[Process, str]:
    """Starts the demo service, and returns it with its address."""
    shop = lab.spawn(web_command(lab, runtime, staged_project("examples/demo"), *arguments),
                     **options)
    return shop, shop.read_line()


def start_loaded_shop(lab: Lab, runtime: Runtime) -> Process:
    """Starts the demo service on HTTPS, and wrk on two of its routes for at most two minutes."""
    shop, address = start_shop(lab, runtime, "--https")
    for route, connections, header in (("quote", 1, "keep-alive"), ("products", 8, "keep-alive"),
                                       ("products", 1, "close")):
        lab.spawn(["wrk", "--threads", 1, "--connections", connections, "--duration", "120s",
                   "--header", f"Connection: {header}", f"{address}/{route}"])
    return shop
