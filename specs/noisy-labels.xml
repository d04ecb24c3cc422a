<!-- Two sizes, two levels of label noise and two kinds of concept, ten times each: 80 datasets. -->
<suite name="noisy-labels" design="factorial" replicates="10" seed="1">
  <param name="n" values="100;400"/>
  <param name="flip" values="0;.2"/>
  <param name="kind" values="tree;linear"/>
  <dataset rows="${n}">
    <attgen attname="x" count="6" type="normal"/>
    <concept attname="class" type="${kind}" relevant="3" classes="2" balance=".5;.5"/>
    <noise attributes="class" rate="${flip}"/>
  </dataset>
</suite>
