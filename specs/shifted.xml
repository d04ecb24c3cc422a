<!-- Corrupted training data, and a clean test set with covariate shift: the concept is unchanged. -->
<dataset name="shifted" rows="1000" seed="1">
  <param name="shift" value="0"/>
  <param name="dirt" value=".1"/>
  <attgen attname="x" count="4" type="normal" mean="${shift}"/>
  <concept type="neural" relevant="3" balance=".5;.5"/>
  <noise attributes="class" rate="${dirt}"/>
  <missing attributes="x2;x3" rate="${dirt}" mechanism="mar" cause="x1"/>
  <variant name="test" set="shift=1;dirt=0" rows="5000"/>
</dataset>
