<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="catch2" errors="0" failures="1" tests="2" hostname="tbd" time="0.000" timestamp="2026-12-25T21:44:01Z">
    <properties>
      <property name="filters" value="should fail and passes"/>
    </properties>
    <testcase classname="catch2.global" name="should fail and passes" time="0.000" status="run"/>
    <system-out/>
    <system-err/>
  </testsuite>
</testsuites>
