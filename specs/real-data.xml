<!--
  Real files with added junk attributes and label noise (after Grinsztajn, Oyallon and Varoquaux, 2022).
  Name your classification files in the parameter path. Paths are relative to this spec.
-->
<suite name="real-data" replicates="3">
  <param name="path" values="data.arff"/>
  <param name="junk" values="0;10;50"/>
  <param name="flip" values="0;.1;.2"/>

  <dataset>
    <source file="${path}" as="class"/>
    <attgen attname="junk" count="${junk}" type="normal"/>
    <noise if="flip > 0" attributes="class" rate="${flip}"/>
  </dataset>
</suite>
