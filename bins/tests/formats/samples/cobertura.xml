<?xml version="1.0"?>
<!DOCTYPE coverage SYSTEM "coverage-04.dtd">
<coverage lines-valid="5" lines-covered="3" line-rate="0.6">
  <sources><source>/project</source></sources>
  <packages><package name="src"><classes>
    <class name="sign_c" filename="src/sign.c">
      <methods>
        <method name="sign" signature=""><lines><line number="1" hits="3"/><line number="4" hits="3"/></lines></method>
        <method name="unused" signature=""><lines><line number="6" hits="0"/></lines></method>
      </methods>
      <lines>
        <line number="1" hits="3"/>
        <line number="2" hits="3" branch="true" condition-coverage="50% (1/2)"/>
        <line number="3" hits="0"/>
        <line number="4" hits="3"/>
        <line number="6" hits="0"/>
      </lines>
    </class>
  </classes></package></packages>
</coverage>
