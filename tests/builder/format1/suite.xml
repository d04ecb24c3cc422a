<suite name="s">
  <param name="k" values="3;5"/>
  <dataset rows="12">
    <attgen attname="x" type="integer" min="0" max="${k}"/>
    <concept attname="y" type="linear"/>
    <variant name="test" rows="4"/>
  </dataset>
</suite>
