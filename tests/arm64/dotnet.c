// Stands in for the `dotnet` command, which the runtime's NuGet packages leave out.
int hostfxr_main(int count, char **arguments);

int main(int count, char **arguments)
{
    return hostfxr_main(count, arguments);
}
