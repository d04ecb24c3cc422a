<!-- Six factors, spread evenly over `points` datasets. `kind` and `complexity` set the concept variation. -->
<suite name="ensembles" design="sobol" size="${points}" seed="1">
  <param name="points" value="64"/>
  <param name="n" value="500"/>
  <param name="kind" values="linear;rbf;tree"/>
  <param name="complexity" min="0" max="1"/>
  <param name="irrelevant" min="0" max="20" integer="true"/>
  <param name="minority" min=".15" max=".5"/>
  <param name="flip" min="0" max=".2"/>
  <param name="missing" min="0" max=".2"/>
  <dataset rows="${n}">
    <attgen attname="x" count="4" type="normal"/>
    <attgen attname="z" count="${irrelevant}" type="normal"/>
    <concept type="${kind}" inputs="x*" complexity="${complexity}" balance="${1 - minority};${minority}"/>
    <noise attributes="class" rate="${flip}"/>
    <missing attributes="x*" rate="${missing}"/>
  </dataset>
</suite>
