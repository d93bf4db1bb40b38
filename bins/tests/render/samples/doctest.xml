<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="./doctest" errors="1" failures="4" tests="6" time="0.000143" timestamp="2026-12-25T21:30:52Z" doctest_version="2.4.9">
    <testcase classname="doc.cpp" name="adds" time="0" status="run"/>
    <testcase classname="doc.cpp" name="compares &lt;T>" time="0.000143" status="run">
      <failure message="3 == 4" type="CHECK">
doc.cpp:6:
CHECK( got == 4 ) is NOT correct!
  values: CHECK( 3 == 4 )

      </failure>
      <failure message="3 == 5" type="CHECK">
doc.cpp:6:
CHECK( got == 5 ) is NOT correct!
  values: CHECK( 3 == 5 )

      </failure>
    </testcase>
    <testcase classname="doc.cpp" name="sections/good" time="0" status="run"/>
    <testcase classname="doc.cpp" name="sections/bad" time="0" status="run">
      <failure message="2 &lt;  1" type="REQUIRE">
doc.cpp:7:
REQUIRE( 2 &lt; 1 ) is NOT correct!
  values: REQUIRE( 2 &lt;  1 )

      </failure>
    </testcase>
    <testcase classname="doc.cpp" name="throws" time="0" status="run">
      <error message="exception">
        no device
      </error>
    </testcase>
    <testcase classname="doc.cpp" name="may fail" time="0" status="run">
      <failure message="false" type="CHECK">
doc.cpp:9:
CHECK( false ) is NOT correct!
  values: CHECK( false )

      </failure>
    </testcase>
  </testsuite>
</testsuites>
