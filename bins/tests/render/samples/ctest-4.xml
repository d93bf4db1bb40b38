<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="11"
	failures="4"
	disabled="1"
	skipped="5"
	hostname=""
	time="0"
	timestamp="2026-12-25T21:30:52"
	>
	<testcase name="good" classname="good" time="0.00614034" status="run">
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="bad" classname="bad" time="0.0119477" status="fail">
		<failure message="Failed"/>
		<properties/>
		<system-out>boom
</system-out>
	</testcase>
	<testcase name="crash" classname="crash" time="0.00805684" status="fail">
		<failure message="SEGFAULT"/>
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="slow" classname="slow" time="0.209996" status="fail">
		<failure message="Timeout"/>
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="unbuilt" classname="unbuilt" time="0" status="notrun">
		<skipped message="Unable to find executable"/>
		<properties/>
		<system-out>Unable to find executable: /nonexistent/prog</system-out>
	</testcase>
	<testcase name="skip" classname="skip" time="0.0100627" status="notrun">
		<skipped message="SKIP_RETURN_CODE=77"/>
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="skipre" classname="skipre" time="0.00231493" status="notrun">
		<skipped message="SKIP_REGULAR_EXPRESSION_MATCHED"/>
		<properties/>
		<system-out>SKIPPED
</system-out>
	</testcase>
	<testcase name="off" classname="off" time="0" status="disabled">
		<properties/>
		<system-out>Disabled</system-out>
	</testcase>
	<testcase name="needs" classname="needs" time="0" status="notrun">
		<skipped message="Fixture dependency failed"/>
		<properties/>
		<system-out>Failed test dependencies: bad</system-out>
	</testcase>
	<testcase name="files" classname="files" time="0" status="notrun">
		<skipped message="Required Files Missing"/>
		<properties/>
		<system-out>Unable to find required file: /nope</system-out>
	</testcase>
	<testcase name="re" classname="re" time="0.00147936" status="fail">
		<failure message="Failed"/>
		<properties>
			<property name="cmake_labels" value="a;b"/>
		</properties>
		<system-out>ERR
</system-out>
	</testcase>
</testsuite>
