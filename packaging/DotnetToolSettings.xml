<?xml version="1.0" encoding="utf-8"?>
<DotNetCliTool Version="@FORMAT@">
  <Commands>
    <Command Name="dnprof" EntryPoint="@ENTRY@" Runner="@RUNNER@" />
  </Commands>
</DotNetCliTool>
