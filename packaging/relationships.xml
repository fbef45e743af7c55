<?xml version="1.0" encoding="utf-8"?>
<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">
  <Relationship Id="manifest" Target="/dnprof.nuspec"
                Type="http://schemas.microsoft.com/packaging/2010/07/manifest" />
</Relationships>
