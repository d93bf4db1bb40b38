<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="catch3" errors="1" failures="3" skipped="1" tests="9" hostname="tbd" time="0.000" timestamp="2026-12-25T21:30:52Z">
    <properties>
      <property name="random-seed" value="494488461"/>
    </properties>
    <testcase classname="catch3.global" name="adds" time="0.000" status="run"/>
    <testcase classname="catch3.global" name="compares &lt;T>" time="0.000" status="run">
      <failure message="got == 4" type="CHECK">
FAILED:
  CHECK( got == 4 )
with expansion:
  3 == 4
at catch.cpp:10
      </failure>
      <failure message="got == 5" type="CHECK">
FAILED:
  CHECK( got == 5 )
with expansion:
  3 == 5
at catch.cpp:10
      </failure>
    </testcase>
    <testcase classname="catch3.global" name="sections/good" time="0.000" status="run"/>
    <testcase classname="catch3.global" name="sections/bad" time="0.000" status="run">
      <failure message="2 &lt; 1" type="REQUIRE">
FAILED:
  REQUIRE( 2 &lt; 1 )
at catch.cpp:11
      </failure>
    </testcase>
    <testcase classname="catch3.global" name="throws" time="0.000" status="run">
      <error type="TEST_CASE">
FAILED:
no device
at catch.cpp:12
      </error>
    </testcase>
    <testcase classname="catch3.global" name="may fail" time="0.000" status="run">
      <skipped message="TEST_CASE tagged with !mayfail"/>
      <failure message="false" type="CHECK">
FAILED:
  CHECK( false )
at catch.cpp:13
      </failure>
    </testcase>
    <testcase classname="catch3.global" name="should fail" time="0.000" status="run">
      <skipped message="TEST_CASE tagged with !mayfail"/>
      <failure message="false" type="CHECK">
FAILED:
  CHECK( false )
at catch.cpp:14
      </failure>
    </testcase>
    <testcase classname="catch3.global" name="skips" time="0.000" status="run">
      <skipped type="SKIP">
SKIPPED
no GPU
at catch.cpp:18
      </skipped>
    </testcase>
    <system-out/>
    <system-err/>
  </testsuite>
</testsuites>
